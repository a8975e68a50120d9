import { denialKey } from "../../../core/doctor/logs/denials.js";
import { healthOf } from "../../../core/health/health-of.js";
import { crdShape } from "../../../core/k8s/crd.js";
import { runsOnce } from "../../../core/k8s/jobs.js";
import { CRD } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf } from "../../../core/k8s/object.js";
import type { Plan } from "../../../core/release/step.js";
import { ApiError, UnknownKindError } from "../../../io/kube/api-error.js";
import type { Reader } from "../../../io/kube/reading.js";
import type { Baseline } from "../../ledger/record.js";
import { hasPods } from "../examination.js";
import type { Seen } from "../object-cache.js";
import { isSandbox } from "../run.js";
import { changedWorkloads, denialsOf, managedCrds, ownPodsOf, wholeResourcesOf } from "./subjects.js";

async function healthyAmong(reader: Reader, crd: KubeObject): Promise<string[]> {
  const uids: string[] = [];
  try {
    for await (const resource of wholeResourcesOf(reader, crdShape(crd))) {
      if (healthOf(resource).state === "healthy") uids.push(resource.metadata.uid ?? "");
    }
  } catch (error) {
    // The settle period says what it cannot list.
    if (!(error instanceof ApiError || error instanceof UnknownKindError)) throw error;
  }
  return uids;
}

/** How the old version fares, so that the new one is blamed only for what it has broken. Undefined if none runs. */
export async function takeBaseline(reader: Reader, plan: Plan, seen: Seen): Promise<Baseline | undefined> {
  const running = [...seen.live]
    .filter(([key, live]) => hasPods(live) && !runsOnce(live) && !seen.upToDate.has(key))
    .map(([, live]) => live);
  if (running.length === 0 || changedWorkloads(plan).length === 0) return undefined;
  const crds = managedCrds(plan).flatMap(({ name }) => seen.live.get(keyOf({ ...CRD, name })) ?? []);
  const hasLogs = !(await isSandbox(reader.cluster, reader.signal));
  const [healthy, logs] = await Promise.all([
    Promise.all(crds.map((crd) => healthyAmong(reader, crd))),
    Promise.all((hasLogs ? running : []).map(async (workload) => denialsOf(reader, await ownPodsOf(reader, workload)))),
  ]);
  return { healthyResources: healthy.flat(), denials: logs.flatMap(({ denials }) => denials.map(denialKey)) };
}
