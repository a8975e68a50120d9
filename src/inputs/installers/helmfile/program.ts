import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { InputError, PawlError } from "../../../core/primitives/index.js";
import { ensureBinaries } from "../../../io/sandbox/binaries.js";
import type { Tree } from "../../gitops/tree.js";
import { complaintIn } from "../../sources/programs/complaint.js";
import { runProgram } from "../../sources/programs/run.js";
import type { SourceOptions } from "../../sources/source.js";
import { parseYamlDocuments } from "../../sources/yaml/documents.js";

const HOOK_EVENTS = /\bevents:\s*(?:\[[^\]]*\]|(?:\s*- *["']?\w+["']?)+)/g;

/** What tells helmfile that a chart is in a registry, and what stands for that while it runs. */
const REGISTRY_MARKS = [
  ["oci://", "pawl-registry://"],
  ["oci: true", "managed: pawl-registry"],
] as const;

/**
 * `helmfile build` fires the hooks of two events and pulls charts from registries, and has no flag against either. So
 * it reads a copy of the tree in which neither is to be found.
 */
export function copyForHelmfile(tree: Tree, copy: string): void {
  for (const file of tree.filesUnder(tree.root)) {
    const target = join(copy, relative(tree.root, file));
    const bytes = readFileSync(file);
    mkdirSync(dirname(target), { recursive: true });
    const edit = (text: string): string =>
      REGISTRY_MARKS.reduce(
        (edited, [mark, standIn]) => edited.replaceAll(mark, standIn),
        text.replace(HOOK_EVENTS, (events) =>
          text.includes("command:") ? events.replace(/\b(?:prepare|cleanup)\b/g, "never") : events,
        ),
      );
    writeFileSync(
      target,
      /\.(?:ya?ml|gotmpl)$/.test(file) ? Buffer.from(edit(bytes.toString("latin1")), "latin1") : bytes,
    );
  }
}

type Programs = Record<"helmfile" | "helm" | "bwrap", string>;

/** The two sides of a change share their options, and so one attempt to install. */
const attempts = new WeakMap<SourceOptions, Promise<Programs>>();

function findPrograms(options: SourceOptions): Promise<Programs> {
  const { env, signal } = options;
  const attempt =
    attempts.get(options) ??
    ensureBinaries(["helmfile", "helm", "bwrap"], { env, signal }).catch((error: unknown) => {
      throw error instanceof PawlError && !signal?.aborted ? new InputError(error.message) : error;
    });
  attempts.set(options, attempt);
  return attempt;
}

/**
 * A helmfile's releases in one environment, with their values. None of the program's switches keeps a template from
 * running a command or reading any file. So it runs where there is no other program, no network, no variable, and no
 * file but the tree's, none of which may be run.
 */
export async function buildHelmfile(
  { root, copy }: { root: string; copy: string },
  file: string,
  environment: string,
  options: SourceOptions,
): Promise<unknown[]> {
  if (process.platform !== "linux") throw new InputError("pawl runs helmfile only on Linux, where it can be confined");
  const programs = await findPrograms(options);
  const confinement =
    "--unshare-all --cap-drop ALL --die-with-parent --new-session --dev /dev --tmpfs /tmp --setenv HOME /tmp";
  const args = [
    confinement.split(" "),
    ["--ro-bind", realpathSync(programs.helmfile), "/helmfile", "--ro-bind", realpathSync(programs.helm), "/helm"],
    ["--ro-bind-try", "/lib", "/lib", "--ro-bind-try", "/lib64", "/lib64", "--ro-bind", copy, root],
    ["--chdir", dirname(file), "/helmfile", "--helm-binary=/helm", `--file=${file}`, `--environment=${environment}`],
    ["--allow-no-matching-release", "build", "--embed-values"],
  ].flat();
  const outcome = await runProgram(programs.bwrap, args, { env: {}, signal: options.signal });
  if (outcome.kind === "succeeded") {
    const text = REGISTRY_MARKS.reduce(
      (built, [mark, standIn]) => built.replaceAll(standIn, mark),
      outcome.output.toString(),
    );
    return parseYamlDocuments(text, `the build of ${file}`).map(({ value }) => value);
  }
  const errors = outcome.kind === "failed" ? outcome.errors : "bwrap: it cannot be started";
  if (errors.startsWith("bwrap:"))
    throw new InputError(
      `helmfile runs only confined, and this machine forbids the user namespaces for that (${errors})`,
    );
  if (
    /yaml: (?:line \d+|unmarshal errors)|\[\d+:\d+\] |: (?:unexpected|unclosed) /.test(errors) &&
    !/error calling/.test(errors)
  )
    throw new InputError(`it does not parse: ${complaintIn(errors)}`, undefined, { code: "build-failed" });
  throw new InputError(`helmfile cannot build it with no network, commands or variables: ${complaintIn(errors)}`);
}
