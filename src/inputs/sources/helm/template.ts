import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve, sep } from "node:path";
import { ClusterAccessError, InputError, type PawlError } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { ClusterReader } from "../../../core/release/cluster-reader.js";
import { readFolder } from "../input/files.js";
import { complaintIn } from "../programs/complaint.js";
import { runHelm } from "../programs/helm.js";
import { inScratchFolder } from "../programs/run.js";
import type { RenderContext, SourceOptions } from "../source.js";
import { badAssignment } from "./assignments.js";
import { CHART_FILE, type Chart, documentIn, fileNameIn } from "./chart.js";
import { type Values, withValuesHidden } from "./values.js";

const TEMPLATE_PLACE = /[\w.-]+\/((?:charts\/[\w.-]+\/)*templates\/[^\s:)"]+)(?::(\d+))?/;

const LOOKUP_FORBIDDEN = /error calling lookup: .*? is forbidden: User "[^"]*" (cannot [^\n]*)/;

/** A template called `lookup` for what the caller may not read. */
export class LookupForbiddenError extends InputError {}

/** What helm's standard error means to the user. */
function helmFailure(errors: string, chart: Chart, values: Values): PawlError {
  if (errors.includes("failed parsing --set")) return badAssignment();
  const complaint = complaintIn(withValuesHidden(errors, values, stringAt(documentIn(chart, CHART_FILE), "name")));
  if (/kubernetes cluster unreachable/i.test(errors)) return new ClusterAccessError(`helm failed: ${complaint}`);
  const denial = LOOKUP_FORBIDDEN.exec(errors.replace(/\n +/g, " "))?.[1];
  if (denial) return new LookupForbiddenError(`you ${denial}`);
  const [, path, line = "1"] = TEMPLATE_PLACE.exec(errors.slice(Math.max(0, errors.search(/^Error: /m)))) ?? [];
  const code = "render-failed";
  if (path === undefined) return new InputError(`helm cannot render ${chart.name}: ${complaint}`, undefined, { code });
  const hint = errors.includes("YAML parse error") ? " (helm counts the lines of the rendered text)" : "";
  const origin = { file: fileNameIn(chart, path), line: Number(line) };
  return new InputError(`helm cannot render this template: ${complaint}${hint}`, origin, { code });
}

type Helm = (args: readonly string[]) => Promise<Buffer>;

/** What one file of the chart became. */
export interface RenderedFile {
  /** Inside the chart, as its `# Source:` line says. */
  path: string;
  bytes: Uint8Array;
}

/** By PATH. A check renders several times, and each start of helm takes a tenth of a second. */
const versions = new Map<string | undefined, string>();

async function clusterFlags({ access = {} }: ClusterReader, helm: Helm, path: string | undefined): Promise<string[]> {
  const version = versions.get(path) ?? (await helm(["version", "--short"])).toString();
  versions.set(path, version);
  const [, major, minor] = /v(\d+)\.(\d+)/.exec(version) ?? [];
  if (Number(major) < 3 || (major === "3" && Number(minor) < 13)) {
    throw new InputError(`helm ${major}.${minor} cannot look up objects while it renders; install Helm 3.13 or later`);
  }
  return [
    "--dry-run=server",
    // Without it, Helm 3 gives templates built-in capabilities instead of the cluster's.
    ...(major === "3" ? ["--validate"] : []),
    ...(access.kubeconfig ? [`--kubeconfig=${access.kubeconfig}`] : []),
    ...(access.context ? [`--kube-context=${access.context}`] : []),
    ...(access.as ? [`--kube-as-user=${access.as}`] : []),
    ...(access.asGroups ?? []).map((group) => `--kube-as-group=${group}`),
  ];
}

function offlineFlags({ kubeVersion, apiVersions = [] }: RenderContext): string[] {
  return [
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((api) => `--api-versions=${api}`),
  ];
}

async function valueFlags({ files, set, setString }: Values, scratch: string): Promise<string[]> {
  const flags = [...set.map((value) => `--set=${value}`), ...setString.map((value) => `--set-string=${value}`)];
  for (const [index, { text }] of files.entries()) {
    const copy = join(scratch, `values-${index + 1}.yaml`);
    await writeFile(copy, text);
    flags.push(`--values=${copy}`);
  }
  return flags;
}

/** Gives the path that helm is to read. An absolute one cannot be taken for `repository/chart`. */
async function placeChart(chart: Chart, scratch: string): Promise<string> {
  if (chart.isEdited) {
    const folder = join(scratch, "chart");
    for (const [path, bytes] of chart.files) {
      const file = join(folder, path);
      if (!file.startsWith(folder + sep)) throw new InputError(`${chart.name} holds a file outside its own folder`);
      await mkdir(dirname(file), { recursive: true });
      await writeFile(file, bytes);
    }
    return folder;
  }
  if (!chart.archive) return resolve(chart.name);
  const archive = join(scratch, "chart.tgz");
  await writeFile(archive, chart.archive);
  return archive;
}

/**
 * Runs `helm template`. Its output goes to a folder: given the objects on standard output, a server dry run would
 * refuse a custom resource whose CRD is still to come, and every object that Helm itself did not install.
 */
export function renderTemplates(
  chart: Chart,
  values: Values,
  context: RenderContext,
  options: SourceOptions,
): Promise<RenderedFile[]> {
  const settings = { env: options.env, signal: context.signal ?? options.signal };
  const helm: Helm = (args) => runHelm(args, settings, (errors) => helmFailure(errors, chart, values));
  return inScratchFolder(async (scratch) => {
    const output = join(scratch, "output");
    await mkdir(output);
    await helm([
      "template",
      ...(options.skipCrds ? [] : ["--include-crds"]),
      `--output-dir=${output}`,
      `--namespace=${context.id.namespace}`,
      ...(context.isUpgrade ? ["--is-upgrade"] : []),
      ...(context.cluster
        ? await clusterFlags(context.cluster, helm, (options.env ?? process.env).PATH)
        : offlineFlags(context)),
      ...(await valueFlags(values, scratch)),
      "--",
      context.id.name,
      await placeChart(chart, scratch),
    ]);
    const files = await readFolder(output, { wants: () => true, withHidden: true });
    return files.map(({ file, bytes }) => ({ path: relative(output, file).split(sep).slice(1).join("/"), bytes }));
  });
}
