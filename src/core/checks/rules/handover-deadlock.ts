import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Finding, NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { ownedLockCycle, readyFileCycle, type WaitCycle } from "../handover/locks.js";
import { placementCycle } from "../handover/placement.js";
import { volumeCycle } from "../handover/volumes.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";
import { isWritten, mayBeUnavailable, predecessorOf, replacesPods, replicasOf, serversOf } from "../workloads.js";

const STOP_FIRST = "let the old pod go first, with maxSurge: 0 and maxUnavailable: 1 in the rollingUpdate strategy";

/** Whether every old pod stays until a new one is ready. A workload that left the release is pruned only then. */
function waitsForSuccessor(workload: KubeObject, old: KubeObject): boolean {
  const replicas = replicasOf(workload, old);
  if (replicas === 0 || replicasOf(old) === 0) return false;
  return keyOf(old) !== keyOf(workload) || mayBeUnavailable(workload, replicas) === 0;
}

function findingFor(
  manifest: Manifest,
  old: KubeObject,
  { path, cause, cure }: WaitCycle,
  { options }: Upgrade,
): Found {
  const isRenamed = keyOf(old) !== keyOf(manifest.object);
  return {
    severity: options.handover === false ? "error" : "warning",
    ...placeOf(manifest, path),
    message: `the old pod stays until the new one is ready, but the new one cannot be: ${cause}`,
    remedy: `${cure}, or ${isRenamed ? `scale ${nameOf(old)} to 0 first` : STOP_FIRST}.`,
  };
}

async function evaluate(manifest: Manifest, upgrade: Upgrade): Promise<Found | NotChecked | undefined> {
  const workload = manifest.object;
  const old = predecessorOf(workload, upgrade);
  if (!waitsForSuccessor(workload, old ?? workload)) return undefined;
  const readyFile = readyFileCycle(workload);
  if (!old || !isWritten(manifest, upgrade) || !replacesPods(manifest, upgrade.facts)) {
    if (!readyFile || upgrade.options.installs) return undefined;
    const message = `no pod is replaced this time, but the next rollout will wait for ever: ${readyFile.cause}`;
    return { ...findingFor(manifest, workload, readyFile, upgrade), severity: "info", message };
  }
  const cycle =
    readyFile ??
    (await placementCycle(workload, old, upgrade)) ??
    (await volumeCycle(workload, old, upgrade)) ??
    (await ownedLockCycle(workload, old, upgrade));
  if (cycle instanceof ReadError)
    return { what: `whether a pod of ${nameOf(old)} holds a lock for life`, why: cycle.why };
  return cycle && findingFor(manifest, old, cycle, upgrade);
}

/** Such a workload is never rolled: a repair removes it, with its pods, before it makes the new one. */
function isRecreated({ object }: Manifest, earlier: readonly Finding[]): boolean {
  return earlier.some((finding) => finding.rule === "immutable-field" && keyOf(finding.object) === keyOf(object));
}

export const handoverDeadlock: Rule = {
  name: "handover-deadlock",
  summary: "A new pod that cannot become ready while the old one runs",
  async *check(upgrade, earlier) {
    const rolled = serversOf(upgrade.release).filter((manifest) => !isRecreated(manifest, earlier));
    for (const result of await Promise.all(rolled.map((manifest) => evaluate(manifest, upgrade))))
      if (result) yield result;
  },
};
