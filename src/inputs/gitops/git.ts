import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { Environment } from "../../core/primitives/index.js";
import { InputError } from "../../core/primitives/index.js";
import { chooseVersion } from "../sources/input/choose-version.js";
import { complaintIn } from "../sources/programs/complaint.js";
import { runProgram } from "../sources/programs/run.js";
import type { SourceOptions } from "../sources/source.js";

type Settings = Pick<SourceOptions, "env" | "signal">;

/** A pull request chooses the address, so it gets no transport that runs a command or reads this machine. */
const FETCHING = { GIT_TERMINAL_PROMPT: "0", GIT_ALLOW_PROTOCOL: "https:http:ssh" };

async function git(
  folder: string,
  args: readonly string[],
  { env = process.env, signal }: Settings,
  more: Environment = {},
): Promise<string> {
  const outcome = await runProgram("git", ["-C", folder, ...args], { env: { ...env, ...more }, signal });
  if (outcome.kind === "succeeded") return outcome.output.toString();
  if (outcome.kind === "absent") throw new InputError("there is no git on PATH");
  throw new InputError(complaintIn(outcome.errors.replace(/^fatal: /gm, "")).replace(/\/\/[^\s/@]+@/g, "//"));
}

/** The top of the working tree that holds a path. The path itself may have been deleted. */
export async function findRepository(path: string, options: Settings): Promise<string> {
  const folder = fs.statSync(path, { throwIfNoEntry: false })?.isDirectory() ? path : undefined;
  if (!folder) return findRepository(dirname(path), options);
  return (await git(folder, ["rev-parse", "--show-toplevel"], options)).trimEnd();
}

export async function listRemotes(repository: string, options: Settings): Promise<string[]> {
  return (await git(repository, ["remote", "--verbose"], options))
    .split("\n")
    .flatMap((line) => line.split(/\s/)[1] ?? []);
}

export function findCommit(repository: string, revision: string, options: Settings): Promise<string | undefined> {
  return git(
    repository,
    ["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`],
    options,
  ).then(
    (commit) => commit.trim(),
    (error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      return undefined;
    },
  );
}

/** Takes the right to run from every file, and removes each link that leads out of the copy. */
function disarm(root: string, folder = root): void {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) disarm(root, path);
    else if (entry.isFile()) fs.chmodSync(path, 0o644);
    else if (!fs.existsSync(path) || !`${fs.realpathSync(path)}/`.startsWith(`${root}/`)) fs.rmSync(path);
  }
}

/** Writes a commit's files into a new folder, through an index of its own so that the checkout is not touched. */
export async function copyCommit(repository: string, commit: string, target: string, options: Settings): Promise<void> {
  const own = { GIT_INDEX_FILE: `${target}.index`, GIT_LFS_SKIP_SMUDGE: "1" };
  const everything = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"];
  fs.mkdirSync(target, { recursive: true });
  await git(repository, [...everything, "read-tree", commit], options, own);
  await git(repository, [...everything, "checkout-index", "--all", `--prefix=${target}/`], options, own);
  disarm(target);
}

/** Copies the files of the working tree that git tracks or would add. */
export async function copyWorkingTree(repository: string, target: string, options: Settings): Promise<void> {
  const listing = await git(repository, ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], options);
  fs.mkdirSync(target, { recursive: true });
  for (const path of new Set(listing.split("\0"))) {
    const [from, to] = [join(repository, path), join(target, path)];
    const stats = fs.lstatSync(from, { throwIfNoEntry: false });
    // Git may still list a file whose folder has since become a link.
    if (!stats || stats.isDirectory() || fs.realpathSync(dirname(from)) !== dirname(from)) continue;
    fs.mkdirSync(dirname(to), { recursive: true });
    if (stats.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(from), to);
    else if (stats.isFile()) fs.copyFileSync(from, to);
  }
  disarm(target);
}

/** Fetches one revision of another repository. Git's own credential helpers answer, each for its host. */
export async function copyRemote(
  url: string,
  revision: string | { range: string },
  target: string,
  options: Settings,
): Promise<void> {
  // Not a bare one, in which git writes out no files.
  const clone = `${target}.clone`;
  fs.mkdirSync(clone, { recursive: true });
  await git(clone, ["init", "--quiet"], options);
  const tagIn = async (range: string): Promise<string> => {
    const tags = (await git(clone, ["ls-remote", "--tags", "--refs", "--", url], options, FETCHING)).match(
      /(?<=refs\/tags\/).*/g,
    );
    return `refs/tags/${chooseVersion(tags ?? [], { chartVersion: range }, "the repository")}`;
  };
  const ref = typeof revision === "string" ? revision : await tagIn(revision.range);
  await git(clone, ["fetch", "--quiet", "--depth=1", "--", url, ref], options, FETCHING);
  await copyCommit(clone, "FETCH_HEAD", target, options);
}
