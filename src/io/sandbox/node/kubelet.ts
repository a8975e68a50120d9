import type { PodRun } from "../../../core/k8s/container-run.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { requirementsOf, shortfallOf } from "../../../core/k8s/pod-requirements.js";
import { obstacleOn } from "../../../core/k8s/scheduling.js";
import { podSpecOf } from "../../../core/k8s/workload.js";
import { groupBy } from "../../../core/primitives/index.js";
import { type JsonObject, listAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { RunningPod } from "../../containers/running-pod.js";
import { Runtime } from "../../containers/runtime.js";
import type { Cluster } from "../../kube/cluster.js";
import { Informer } from "../../runtime/informer.js";
import { type Warning, warn } from "./events.js";
import { COMPLETED, type PodState, type Script, scriptOf, stateAt } from "./pod-script.js";
import { condition, podStatus, warningOf } from "./pod-status.js";
import { NODE_NAME, podIp } from "./registration.js";
import { runningPodStatus } from "./running-status.js";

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
  /** Present if its containers really run. */
  running?: RunningPod;
}

const UNSCHEDULABLE = "0/1 nodes are available: 1 Insufficient cpu (simulated).";

function hasEnded(pod: KubeObject): boolean {
  return ["Succeeded", "Failed"].includes(stringAt(pod, "status", "phase") ?? "");
}

function summaryOf(pod: KubeObject, state: PodState): string {
  const images = objectsAt(pod, "spec", "containers").map((container) => container.image);
  return JSON.stringify([state, images, pod.metadata.generation]);
}

export interface NodeSetting {
  nodes: Informer;
  /** Present in a copy of another cluster. */
  runtime?: Runtime;
  /** Has a pod reconciled again. */
  wake: (key: string) => void;
}

/** Does for pods what a scheduler and a kubelet would. It runs only those that a runtime wants. */
export class Kubelet {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  readonly #setting: NodeSetting;
  readonly #memories = new Map<string, Memory>();
  #podsSeen = 0;
  #podsBound = 0;

  constructor(cluster: Cluster, setting: NodeSetting, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#setting = setting;
    this.#signal = signal;
  }

  hasStarted(key: string): boolean {
    return this.#memories.get(key)?.run !== undefined;
  }

  /** Resolves with the milliseconds until the pod's next change, if one is due. */
  async reconcile(key: string, pod: KubeObject | undefined): Promise<number | undefined> {
    const known = this.#memories.get(key);
    if (known && known.uid !== pod?.metadata.uid) {
      await known.running?.stop(0);
      this.#memories.delete(key);
    }
    if (!pod) return undefined;
    const memory = this.#memoryOf(key, pod);
    const script = scriptOf(pod);
    if (pod.metadata.deletionTimestamp) return this.#terminate(pod, script, memory);
    if (hasEnded(pod)) return undefined;
    if (stringAt(pod, "spec", "nodeName")) return this.#run(key, pod, script, memory);
    if (!memory.isBound) await this.#schedule(pod, script, memory);
    return undefined;
  }

  #memoryOf(key: string, pod: KubeObject): Memory {
    const memory = this.#memories.get(key) ?? { uid: pod.metadata.uid, ip: podIp(++this.#podsSeen) };
    if (!this.#memories.has(key) && this.#setting.runtime && stringAt(pod, "status", "podIP")) {
      // A pod that was copied stays as it was found.
      memory.ip = stringAt(pod, "status", "podIP") ?? memory.ip;
      memory.reported = summaryOf(pod, { kind: "ready" });
    }
    this.#memories.set(key, memory);
    return memory;
  }

  /** A node's name, or the scheduler's message that there is none. */
  async #chooseNode(pod: KubeObject, script: Script): Promise<{ node: string } | { message: string }> {
    if (script.outcome === "unschedulable") return { message: UNSCHEDULABLE };
    const nodes = await this.#setting.nodes.list(this.#signal);
    const obstacles = nodes.map((node) => obstacleOn(node, podSpecOf(pod)));
    // A copy that has none of its cluster's nodes cannot tell which pods would find one.
    const standsIn = (node: KubeObject): boolean =>
      this.#setting.runtime !== undefined && node.metadata.name === NODE_NAME;
    const suitable = nodes.filter((node, index) => obstacles[index] === undefined || standsIn(node));
    const chosen = suitable[this.#podsBound++ % suitable.length];
    if (chosen) return { node: chosen.metadata.name };
    const counts = [...groupBy(obstacles, (why) => why)].map(([why, same]) => `${same.length} node(s) ${why}`);
    return { message: `0/${nodes.length} nodes are available: ${counts.join(", ")}.` };
  }

  async #schedule(pod: KubeObject, script: Script, memory: Memory): Promise<void> {
    if (listAt(pod, "spec", "schedulingGates").length > 0) return;
    const choice = await this.#chooseNode(pod, script);
    if ("message" in choice) {
      const { message } = choice;
      const unscheduled = condition(pod, "PodScheduled", Date.now(), { reason: "Unschedulable", message });
      return this.#report(pod, memory, message, { conditions: [unscheduled] }, { reason: "FailedScheduling", message });
    }
    const { name, namespace, uid } = pod.metadata;
    await this.#cluster.request({
      method: "POST",
      path: `/api/v1/namespaces/${namespace}/pods/${name}/binding`,
      body: { apiVersion: "v1", kind: "Binding", metadata: { name, uid }, target: { kind: "Node", name: choice.node } },
      signal: this.#signal,
    });
    memory.isBound = true;
  }

  async #run(key: string, pod: KubeObject, script: Script, memory: Memory): Promise<number | undefined> {
    const obstacle = await this.#obstacleTo(pod, script, memory);
    if (obstacle) {
      await this.#enter(pod, memory, obstacle);
      return undefined;
    }
    const now = performance.now();
    const { runtime, wake } = this.#setting;
    if (!memory.run && runtime?.wants(pod)) memory.running = runtime.start(pod, memory.ip, () => wake(key));
    if (!memory.run || memory.run.outcome !== script.outcome) memory.run = { outcome: script.outcome, since: now };
    if (memory.running) return this.#reportRunning(pod, memory, memory.running).then(() => undefined);
    const { state, lastsMs } = stateAt(pod, script, now - memory.run.since);
    await this.#enter(pod, memory, state);
    return lastsMs;
  }

  async #obstacleTo(pod: KubeObject, script: Script, memory: Memory): Promise<PodState | undefined> {
    if (script.mistake) return { kind: "misconfigured", message: script.mistake };
    const { runtime } = this.#setting;
    // A copy lacks the Secrets that its operator has no use for.
    if (memory.run || (runtime && !runtime.wants(pod))) return undefined;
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
    await memory.running?.stop();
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

  #reportRunning(pod: KubeObject, memory: Memory, running: PodRun): Promise<void> {
    const runs = running.runs.map(({ isReady, exit }) => [isReady, exit?.status]);
    const summary = JSON.stringify([runs, running.isInitialized, running.phase]);
    return this.#report(pod, memory, summary, runningPodStatus(pod, running, memory.ip, Date.now()));
  }

  #enter(pod: KubeObject, memory: Memory, state: PodState): Promise<void> {
    const summary = summaryOf(pod, state);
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
