import { hookOf } from "../../k8s/hooks.js";
import { keepsRunning } from "../../k8s/jobs.js";
import { isKind, NAMESPACE } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { isRenamed } from "../../k8s/successors.js";
import { isWorkload } from "../../k8s/workload.js";
import { advice, allow, counted, groupBy, listed } from "../../primitives/index.js";
import { remedyOf } from "../../release/finding.js";
import { type Release, releaseRef } from "../../release/release.js";
import { holdsData } from "../../release/retention.js";
import type { Rule, Upgrade } from "../rule.js";
import { prunedBy } from "../workloads.js";

const NAME = "unexpected-prune";
/** With nothing in common, so many objects are another application's even if it runs the same image. */
const MAX_RENAMED = 3;

function packageOf(release: Release | undefined): string | undefined {
  return release?.bundle?.packageName ?? release?.values?.chart;
}

/** Undefined if that is not known. */
function isSamePackage({ release, facts }: Upgrade, old: readonly KubeObject[]): boolean | undefined {
  const [before, after] = [packageOf(facts.previous ?? facts.installed), packageOf(release)];
  if (before !== undefined && after !== undefined) return before === after;
  const charts = new Set(old.flatMap((object) => facts.installers.packageOf(object) ?? []));
  return release.manifests.some(({ object }) => charts.has(facts.installers.packageOf(object) ?? "")) || undefined;
}

/** An object that goes while another of its kind comes may well be the same one, renamed. */
function netLoss(pruned: readonly KubeObject[], created: readonly KubeObject[]): number {
  const kindOf = (object: KubeObject): string =>
    isWorkload(object) ? "workload" : object.kind.replace(/^Cluster/, "");
  const arriving = groupBy(created, kindOf);
  return [...groupBy(pruned, kindOf)].reduce(
    (sum, [kind, going]) => sum + Math.max(0, going.length - (arriving.get(kind)?.length ?? 0)),
    0,
  );
}

function newlyEmptyFiles({ release, facts }: Upgrade): string | undefined {
  const known = new Set((facts.previous ?? facts.installed)?.emptyFiles);
  const emptied = release.emptyFiles?.filter((file) => !known.has(file)) ?? [];
  return emptied.length > 0 ? `${listed(emptied)} ${emptied.length === 1 ? "is" : "are"} empty` : undefined;
}

/** Why the source is more likely a mistake than the next version. */
function mismatchOf(upgrade: Upgrade, pruned: readonly KubeObject[]): string | undefined {
  const { release, facts } = upgrade;
  const wanted = release.manifests
    .map(({ object }) => object)
    .filter((object) => !hookOf(object) && !isKind(object, NAMESPACE));
  const [staying = [], created = []] = [true, false].map((isListed) =>
    wanted.filter((object) => facts.inventory.has(keyOf(object)) === isListed),
  );
  const isSame = isSamePackage(upgrade, pruned);
  const workloads = pruned.filter(keepsRunning);
  const isContinued =
    staying.some(keepsRunning) ||
    (isSame !== false && workloads.some((old) => created.some((next) => keepsRunning(next) && isRenamed(old, next))));
  if (!isSame && !isContinued && workloads.length > 0) return "the source has no workload in common with the release";

  const total = pruned.length + staying.filter((object) => !holdsData(object)).length;
  const mayBeRenamed = isSame || staying.length > 0 || (isContinued && pruned.length <= MAX_RENAMED);
  const lost = mayBeRenamed ? netLoss(pruned, created) : pruned.length;
  return lost > total / 2 && (lost > 1 || !mayBeRenamed) ? "the source lacks most of the release" : undefined;
}

export const unexpectedPrune: Rule = {
  name: NAME,
  summary: "A source that is another application or a fragment, and would prune the release",
  *check(upgrade) {
    const { release, facts, options } = upgrade;
    // A payload deletes only what it marks, and a rollback has no source that could be the wrong one.
    if (release.payload || options.operation === "rollback") return;
    const pruned = prunedBy(upgrade).filter((object) => !hookOf(object) && !facts.inventory.get(keyOf(object))?.kept);
    const cause = pruned.length > 0 ? (newlyEmptyFiles(upgrade) ?? mismatchOf(upgrade, pruned)) : undefined;
    if (cause === undefined) return;
    const names = [...pruned.filter(isWorkload), ...pruned.filter((object) => !isWorkload(object))].map(nameOf);
    yield {
      severity: "error",
      object: releaseRef(facts.id),
      message: `${cause}, and ${counted(pruned.length, "object")} would be deleted: ${listed(names, 8)}`,
      ...remedyOf(
        advice`Check that this is the right source, and that it is complete. If you mean to delete them, use ${allow(NAME)}.`,
      ),
    };
  },
};
