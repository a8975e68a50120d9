import * as fs from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { withStringDataEncoded } from "../../../core/k8s/secrets.js";
import type { Environment } from "../../../core/primitives/index.js";
import { allFinished, InputError } from "../../../core/primitives/index.js";
import { bySeverity, byVerdict, sharedGaps, verdictOf } from "../../../core/release/finding.js";
import type { DeclarationsReport, UnchangedDeclaration } from "../../../core/release/reports/declarations-report.js";
import { isEncrypted } from "../../../inputs/gitops/common.js";
import type { Workspace } from "../../../inputs/gitops/find.js";
import { findDeclarations } from "../../../inputs/gitops/find.js";
import { copyCommit, copyWorkingTree, findCommit, findRepository, listRemotes } from "../../../inputs/gitops/git.js";
import type { Pair, Side } from "../../../inputs/gitops/pairs.js";
import { isChanged, pairsUnder } from "../../../inputs/gitops/pairs.js";
import { Tree } from "../../../inputs/gitops/tree.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { inScratchFolder } from "../../../inputs/sources/programs/run.js";
import { Limiter } from "../../../io/http/limiter.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { withSharedReads } from "../../observe/live-reader.js";
import type { CommonOptions } from "../check.js";
import { validateKubeVersion } from "../check.js";
import { findMovedObjects } from "./moves.js";
import { PairChecker } from "./pair-checker.js";

const CHECKS_AT_ONCE = 4;

export interface DeclarationsOptions extends Omit<CommonOptions, "release" | "namespace" | "installer"> {
  /** Each changed installation is held against it, and not against its old declaration. */
  cluster?: Cluster;
  /** `process.env` unless given: where git, helm and kustomize are found, and proxies. */
  env?: Environment;
}

/** A path that has been deleted still names a place in the repository. */
function realPathOf(path: string): string {
  return fs.existsSync(path) ? fs.realpathSync(path) : join(realPathOf(dirname(path)), basename(path));
}

async function readSides(commit: string, workspace: Workspace): Promise<[Side, Side]> {
  const { repository, scratch, options } = workspace;
  const [base, head] = [new Tree(join(scratch, "base"), ""), new Tree(join(scratch, "head"), "")];
  const [readers] = await allFinished([
    Promise.all(INSTALLERS.all.flatMap((installer) => installer.loadDeclarationReader?.() ?? [])),
    copyCommit(repository, commit, base.root, options),
    copyWorkingTree(repository, head.root, options),
  ]);
  const read = async (tree: Tree): Promise<Side> => ({
    tree,
    declarations: await findDeclarations(tree, workspace, readers),
  });
  return allFinished([read(base), read(head)]);
}

function unchangedOf({ before, after }: Pair, checker: PairChecker): UnchangedDeclaration {
  const declaration = after ?? before;
  const unresolved = [...declaration.gaps, declaration.failure?.message ?? []]
    .flat()
    .map((text) => checker.shown(text));
  return { ...checker.summaryOf(declaration), ...(unresolved.length > 0 && { unresolved }) };
}

/**
 * What the installations that are declared under a path would break, from a git revision to the working tree. It works
 * on copies, and never changes the checkout.
 */
export async function checkDeclarations(
  base: string,
  path: string,
  options: DeclarationsOptions = {},
): Promise<DeclarationsReport> {
  const { cluster, env, signal = new AbortController().signal } = options;
  validateKubeVersion(options.kubeVersion);
  const sourceOptions = { env, signal, indexes: new Map() };
  const place = realPathOf(resolve(path));
  const repository = await findRepository(place, sourceOptions).catch((error: unknown) => {
    throw error instanceof InputError
      ? new InputError(`--base needs a git checkout at ${path}: ${error.message}`)
      : error;
  });
  const commit = await findCommit(repository, base, sourceOptions);
  if (!commit)
    throw new InputError(`git knows no commit "${base}" in ${repository}. A shallow clone has to fetch it first`);
  const reader = cluster && (await withSharedReads({ cluster, signal }));
  return inScratchFolder(async (folder) => {
    const [scratch, remotes] = [fs.realpathSync(folder), await listRemotes(repository, sourceOptions)];
    const workspace: Workspace = {
      repository,
      remotes,
      scratch,
      options: sourceOptions,
      builds: new Map(),
      trees: new Map(),
      secrets: new Set(),
    };
    const sides = await readSides(commit, workspace);
    const inner = relative(repository, place);
    if (!sides.some(({ tree }) => fs.existsSync(join(tree.root, inner))))
      throw new InputError(`there is no ${path}, at ${base} or among the files that git would track`);
    const pairs = pairsUnder(inner, ...sides);
    const changed = pairs.filter(isChanged);
    const moved = await findMovedObjects(changed);
    const secrets = [...workspace.secrets].filter((secret) => !isEncrypted(secret)).map(withStringDataEncoded);
    const checker = new PairChecker({ ...options, reader, scratch, secrets, trees: sides.map(({ tree }) => tree) });
    const limiter = new Limiter(CHECKS_AT_ONCE);
    const checked = await allFinished(
      changed.map((pair) => limiter.run(signal, () => checker.check(pair, moved.get(pair)))),
    );
    const findings = checked.flatMap((each) => each.findings).sort(bySeverity);
    const notChecked = sharedGaps(
      checked.flatMap(({ name, notChecked: gaps }) => gaps.map((gap) => ({ ...gap, name }))),
    );
    if (pairs.length === 0)
      notChecked.push({
        what: path,
        why: "it declares no HelmRelease, Kustomization, Application, helmfile release, umbrella chart or kustomize folder",
      });
    return {
      verdict: pairs.length === 0 ? "warn" : verdictOf(findings),
      findings,
      notChecked,
      base,
      declarations: checked.sort((a, b) => byVerdict(a.verdict, b.verdict)),
      unchanged: pairs.filter((pair) => !isChanged(pair)).map((pair) => unchangedOf(pair, checker)),
    };
  });
}
