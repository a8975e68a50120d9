import { describeDeletion } from "../../core/health/health-of.js";
import { isKind, NAMESPACE } from "../../core/k8s/kinds.js";
import { type KubeObject, nameOf, refOf } from "../../core/k8s/object.js";
import { isWorkload } from "../../core/k8s/workload.js";
import { counted } from "../../core/primitives/index.js";
import { objectsAt, stringAt } from "../../core/primitives/json.js";
import { belongsTo } from "../../core/release/ownership/labels.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { DeleteOptions } from "../../io/kube/cluster.js";
import { readLive } from "../../io/kube/reading.js";
import { podsOf } from "./examination.js";
import type { Run } from "./run.js";
import { Pending } from "./waits.js";

/** A controller that is alive gets this long to do its own clean-up. */
const FINALIZER_GRACE_MS = 2000;
const SEEK_CAUSE_AFTER_MS = 900;

/** Takes off the finalizers that the user named, and no others. */
export async function removeNamedFinalizers(run: Run, live: KubeObject, waitedMs: number): Promise<void> {
  const named = run.settings.removeFinalizers ?? [];
  const isNamed = (finalizer: string): boolean => named.includes(finalizer);
  if (waitedMs < FINALIZER_GRACE_MS || !live.metadata.finalizers?.some(isNamed)) return;
  await run.amend(refOf(live), ({ metadata: { uid, deletionTimestamp, finalizers = [] } }) =>
    uid === live.metadata.uid && deletionTimestamp
      ? { metadata: { finalizers: finalizers.filter((finalizer) => !isNamed(finalizer)) } }
      : undefined,
  );
}

export function namespaceProblem(namespace: KubeObject): string {
  const problems = objectsAt(namespace, "status", "conditions").filter(({ status }) => status === "True");
  return problems.map((condition) => stringAt(condition, "message")).join("; ") || "it is being deleted";
}

async function whyItStays(run: Run, live: KubeObject, waitedMs: number): Promise<string> {
  if (isKind(live, NAMESPACE) && !live.metadata.finalizers?.length) return namespaceProblem(live);
  if (!live.metadata.finalizers?.includes("foregroundDeletion")) return describeDeletion(live);
  const pods = waitedMs < run.waits.spread(SEEK_CAUSE_AFTER_MS) ? [] : await podsOf(run, live);
  await Promise.all(pods.map((pod) => removeNamedFinalizers(run, pod, waitedMs)));
  const held = pods.find((pod) => pod.metadata.finalizers?.some((finalizer) => finalizer !== "foregroundDeletion"));
  if (held) return `${nameOf(held)}: ${describeDeletion(held)}`;
  return pods.length > 0 ? `${counted(pods.length, "pod")} still stopping` : "what it owns is being deleted";
}

/** Waits until this very object is gone. Gives the one that has taken its name, if any has. */
export function awaitAbsence(run: Run, doomed: KubeObject): Promise<KubeObject | undefined> {
  const ref = refOf(doomed);
  // It was read before its deletion was asked for, so a watch is bound to report it.
  const expectsChange = !doomed.metadata.deletionTimestamp && belongsTo(doomed, run.id);
  return run.waits.until(ref, async (waitedMs, received) => {
    if (waitedMs === 0 && expectsChange) return new Pending("it is being deleted", { untilChangeOf: doomed });
    if (received === "gone") return undefined;
    const live = received?.metadata.deletionTimestamp ? received : await readLive(run, ref);
    if (!live || live.metadata.uid !== doomed.metadata.uid) return live;
    await removeNamedFinalizers(run, live, waitedMs);
    return new Pending(await whyItStays(run, live, waitedMs), { untilChangeOf: live });
  });
}

/** Asks for the deletion of the object exactly as it was read. `changed` means that it no longer is so. */
export async function requestDeletion(
  run: Run,
  live: KubeObject,
  propagation: DeleteOptions["propagation"] = isWorkload(live) ? "Foreground" : "Background",
): Promise<"gone" | "pending" | "changed"> {
  const { uid, resourceVersion, deletionTimestamp } = live.metadata;
  if (deletionTimestamp) return "pending";
  const options = { preconditions: { uid, resourceVersion }, propagation, signal: run.signal };
  try {
    return (await run.write(() => run.cluster.delete(refOf(live), options))) === "pending" ? "pending" : "gone";
  } catch (error) {
    if (hasStatus(error, 409)) return "changed";
    throw error;
  }
}

export interface Deletion {
  /** Asked again whenever the object has changed. By default only the object that was seen goes. */
  mayGo?: (live: KubeObject) => boolean | Promise<boolean>;
  propagation?: DeleteOptions["propagation"];
  /** Is told that the server has taken the request, and that the wait begins. */
  onRequested?: () => void;
}

/** Deletes an object, and waits until it is gone, with its pods. False if it was spared. */
export async function deleteObject(run: Run, seen: KubeObject | undefined, deletion: Deletion = {}): Promise<boolean> {
  const { mayGo = ({ metadata }) => metadata.uid === seen?.metadata.uid, propagation } = deletion;
  for (let live = seen; live; live = await readLive(run, refOf(live))) {
    if (!(await mayGo(live))) return false;
    run.cache.touch(refOf(live));
    const outcome = await requestDeletion(run, live, propagation);
    if (outcome === "changed") continue;
    deletion.onRequested?.();
    if (outcome === "pending") await awaitAbsence(run, live);
    break;
  }
  return true;
}
