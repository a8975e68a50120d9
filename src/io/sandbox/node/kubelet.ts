import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { requirementsOf, shortfallOf } from "../../../core/k8s/pod-requirements.js";
import { type JsonObject, listAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import type { Cluster } from "../../kube/cluster.js";
import { type Warning, warn } from "./events.js";
import { COMPLETED, type PodState, type Script, scriptOf, stateAt } from "./pod-script.js";
import { condition, podStatus, warningOf } from "./pod-status.js";
import { NODE_NAME, podIp } from "./registration.js";

/** What the node knows of a pod that the pod's object does not say. */
interface Memory {
  uid: string | undefined;
  ip: string;
  /** Since when the pod, with all that it needs, has followed this outcome. */
  run?: { outcome: Script["outcome"]; since: number };
  /** The state last reported. Nothing is written again until that changes. */
  reported?: string;
  isBound?: boolean;
  terminatingSince?: number;
}

const UNSCHEDULABLE = "0/1 nodes are available: 1 Insufficient cpu (simulated).";

function hasEnded(pod: KubeObject): boolean {
  return ["Succeeded", "Failed"].includes(stringAt(pod, "status", "phase") ?? "");
}

/** Does for pods what a scheduler and a kubelet would, short of running anything. */
export class Kubelet {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  readonly #memories = new Map<string, Memory>();
  #podsSeen = 0;

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
  }

  hasStarted(key: string): boolean {
    return this.#memories.get(key)?.run !== undefined;
  }

  /** Resolves with the milliseconds until the pod's next change, if one is due. */
  async reconcile(key: string, pod: KubeObject | undefined): Promise<number | undefined> {
    if (!pod) {
      this.#memories.delete(key);
      return undefined;
    }
    const memory = this.#memoryOf(key, pod);
    const script = scriptOf(pod);
    if (pod.metadata.deletionTimestamp) return this.#terminate(pod, script, memory);
    if (hasEnded(pod)) return undefined;
    if (stringAt(pod, "spec", "nodeName")) return this.#run(pod, script, memory);
    if (!memory.isBound) await this.#schedule(pod, script, memory);
    return undefined;
  }

  #memoryOf(key: string, { metadata: { uid } }: KubeObject): Memory {
    const known = this.#memories.get(key);
    if (known && known.uid === uid) return known;
    const memory = { uid, ip: podIp(++this.#podsSeen) };
    this.#memories.set(key, memory);
    return memory;
  }

  async #schedule(pod: KubeObject, script: Script, memory: Memory): Promise<void> {
    if (listAt(pod, "spec", "schedulingGates").length > 0) return;
    if (script.outcome === "unschedulable") {
      const unscheduled = condition(pod, "PodScheduled", Date.now(), {
        reason: "Unschedulable",
        message: UNSCHEDULABLE,
      });
      const warning = { reason: "FailedScheduling", message: UNSCHEDULABLE };
      return this.#report(pod, memory, script.outcome, { conditions: [unscheduled] }, warning);
    }
    const { name, namespace, uid } = pod.metadata;
    await this.#cluster.request({
      method: "POST",
      path: `/api/v1/namespaces/${namespace}/pods/${name}/binding`,
      body: { apiVersion: "v1", kind: "Binding", metadata: { name, uid }, target: { kind: "Node", name: NODE_NAME } },
      signal: this.#signal,
    });
    memory.isBound = true;
  }

  async #run(pod: KubeObject, script: Script, memory: Memory): Promise<number | undefined> {
    const obstacle = await this.#obstacleTo(pod, script, memory);
    if (obstacle) {
      await this.#enter(pod, memory, obstacle);
      return undefined;
    }
    const now = performance.now();
    if (!memory.run || memory.run.outcome !== script.outcome) memory.run = { outcome: script.outcome, since: now };
    const { state, lastsMs } = stateAt(pod, script, now - memory.run.since);
    await this.#enter(pod, memory, state);
    return lastsMs;
  }

  async #obstacleTo(pod: KubeObject, script: Script, memory: Memory): Promise<PodState | undefined> {
    if (script.mistake) return { kind: "misconfigured", message: script.mistake };
    if (memory.run) return undefined;
    for (const requirement of requirementsOf(pod)) {
      const message = shortfallOf(requirement, await this.#cluster.get(requirement.ref, { signal: this.#signal }));
      if (message === undefined) continue;
      const { neededBy } = requirement;
      if ("container" in neededBy) return { kind: "misconfigured", message, ...neededBy };
      return { kind: "unmounted", message: `MountVolume.SetUp failed for volume "${neededBy.volume}" : ${message}` };
    }
    return undefined;
  }

  async #terminate(pod: KubeObject, script: Script, memory: Memory): Promise<number | undefined> {
    if (pod.metadata.deletionGracePeriodSeconds === 0 && hasEnded(pod)) return undefined;
    memory.terminatingSince ??= performance.now();
    const remainingMs = memory.terminatingSince + script.stopDelayMs - performance.now();
    if (remainingMs > 0) return remainingMs;
    // A pod that a finalizer holds stays visible, and the Job controller waits to see it end.
    if (pod.metadata.finalizers?.length && !hasEnded(pod)) {
      const isServer = stringAt(pod, "spec", "restartPolicy") === "Always";
      await this.#enter(pod, memory, {
        kind: "exited",
        exit: isServer ? COMPLETED : { exitCode: 143, reason: "Error" },
      });
    }
    const preconditions = { uid: pod.metadata.uid };
    await this.#cluster.delete(refOf(pod), { gracePeriodSeconds: 0, preconditions, signal: this.#signal });
    return undefined;
  }

  #enter(pod: KubeObject, memory: Memory, state: PodState): Promise<void> {
    const images = objectsAt(pod, "spec", "containers").map((container) => container.image);
    const summary = JSON.stringify([state, images, pod.metadata.generation]);
    if (memory.reported === summary) return Promise.resolve();
    return this.#report(pod, memory, summary, podStatus(pod, state, memory.ip, Date.now()), warningOf(pod, state));
  }

  /** The event comes first, so that whoever sees the status finds its explanation. */
  async #report(
    pod: KubeObject,
    memory: Memory,
    summary: string,
    status: JsonObject,
    warning?: Warning,
  ): Promise<void> {
    if (memory.reported === summary) return;
    if (warning) await warn(this.#cluster, pod, warning, this.#signal);
    // The UID keeps this from a new pod of the same name.
    const body = { metadata: { uid: pod.metadata.uid }, status };
    await this.#cluster.patch(refOf(pod), { type: "strategic", body }, { subresource: "status", signal: this.#signal });
    memory.reported = summary;
  }
}
