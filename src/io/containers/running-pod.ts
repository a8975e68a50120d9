import { appendFileSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import type { ContainerRun, PodRun } from "../../core/k8s/container-run.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { containersOf } from "../../core/k8s/workload.js";
import { backoffMs, messageOf, PawlError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { numberAt, objectsAt, stringAt } from "../../core/primitives/json.js";
import { pause } from "../http/abort.js";
import type { UnpackedImage } from "../oci/image-cache.js";
import { Container } from "./container.js";
import { prepareContainer } from "./container-spec.js";
import { API_PORT, PodNetwork } from "./pod-network.js";
import type { ProbeListener } from "./probes.js";
import { watchProbes } from "./probes.js";
import type { Runner } from "./runner.js";
import type { VolumeSetting } from "./volumes.js";
import { Volumes } from "./volumes.js";

const RESTART_BACKOFF = { firstMs: 1000, longestMs: 8000 };
const REFRESH_MS = 2000;
const LONGEST_GRACE_MS = 10_000;
const LOG_KEPT = 64 * 1024;
const LOG_FILE_LIMIT = 32 * 2 ** 20;
/** What a runtime reports of a container that it could not start. */
const START_ERROR = 128;
const HTTPS_PORT = 443;

export interface PodSetting extends VolumeSetting {
  runner: Runner;
  serverPort: number;
  logDirectory: string;
  imageOf: (name: string) => UnpackedImage | undefined;
}

/** A line is dropped whole, since the rest of a secret that was cut in two would not be recognised. */
function withOutput(log: string, text: string): string {
  const whole = log + text;
  if (whole.length <= 2 * LOG_KEPT) return whole;
  const start = whole.indexOf("\n", whole.length - LOG_KEPT);
  return start < 0 ? "" : whole.slice(start + 1);
}

/** Runs a pod's containers in a kubelet's order, and starts them again as its restart policy says. */
export class RunningPod implements PodRun {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly runs: ContainerRun[] = [];
  isInitialized = false;
  phase: PodRun["phase"];
  /** As it was when it started. */
  readonly object: KubeObject;
  readonly ended: Promise<void>;
  readonly #setting: PodSetting;
  readonly #onChange: () => void;
  readonly #volumes: Volumes;
  readonly #life = new AbortController();
  readonly #running = new Set<Container>();
  readonly #stopped = new WeakSet<Container>();
  #network: Promise<PodNetwork> | undefined;
  #logged = 0;

  constructor(pod: KubeObject, setting: PodSetting, onChange: () => void) {
    const { namespace = "", name, uid = "" } = pod.metadata;
    [this.namespace, this.name, this.uid, this.object] = [namespace, name, uid, pod];
    this.#setting = setting;
    this.#onChange = onChange;
    this.#volumes = new Volumes(pod, setting);
    this.ended = this.#run();
  }

  async connect(port: number): Promise<Socket> {
    return (await this.#openNetwork()).connect(port);
  }

  /** Starts its containers afresh. That counts as no failure of theirs. */
  async restart(): Promise<void> {
    await this.#stopContainers(this.#graceMs());
  }

  async stop(graceMs = this.#graceMs()): Promise<void> {
    this.#life.abort();
    await this.#stopContainers(graceMs);
    await this.ended;
  }

  #graceMs(): number {
    return Math.min(LONGEST_GRACE_MS, (numberAt(this.object, "spec", "terminationGracePeriodSeconds") ?? 30) * 1000);
  }

  async #stopContainers(graceMs: number): Promise<void> {
    for (const container of this.#running) this.#stopped.add(container);
    await Promise.all([...this.#running].map((container) => container.stop(graceMs)));
  }

  #openNetwork(): Promise<PodNetwork> {
    if (!this.#network) this.#life.signal.throwIfAborted();
    const own = containersOf(this.object).flatMap((container) => objectsAt(container, "ports"));
    const ports = own.some(({ containerPort }) => containerPort === HTTPS_PORT) ? [API_PORT] : [API_PORT, HTTPS_PORT];
    return (this.#network ??= PodNetwork.open(this.#setting.runner, ports, this.#setting.serverPort));
  }

  async #run(): Promise<void> {
    const policy = stringAt(this.object, "spec", "restartPolicy") ?? "Always";
    const beside = [this.#refreshVolumes()];
    let isWell = true;
    for (const spec of objectsAt(this.object, "spec", "initContainers")) {
      if (spec.restartPolicy === "Always") {
        beside.push(this.#keepRunning(spec, "Always").then(() => {}));
        await this.#awaitSidecar(spec);
      } else isWell = await this.#keepRunning(spec, policy === "Never" ? "Never" : "OnFailure");
      if (!isWell) break;
    }
    this.isInitialized = isWell;
    const containers = isWell ? objectsAt(this.object, "spec", "containers") : [];
    const outcomes = await Promise.all(containers.map((spec) => this.#keepRunning(spec, policy)));
    this.#life.abort();
    await Promise.all([this.#stopContainers(this.#graceMs()), ...beside]);
    (await this.#network?.catch(() => undefined))?.close();
    this.phase = isWell && outcomes.every(Boolean) ? "Succeeded" : "Failed";
    this.#onChange();
  }

  async #refreshVolumes(): Promise<void> {
    while (!this.#life.signal.aborted) {
      // A failure shows when a container next starts.
      await pause(REFRESH_MS, this.#life.signal)
        .then(() => this.#volumes.refresh())
        .catch(() => {});
    }
  }

  async #awaitSidecar(spec: JsonObject): Promise<void> {
    const hasStarted = (run: ContainerRun): boolean =>
      run.container === spec.name && (run.isReady || !spec.startupProbe);
    while (!this.#life.signal.aborted && !this.runs.some(hasStarted)) await pause(100);
  }

  /** Whether it ended with success. */
  async #keepRunning(spec: JsonObject, policy: string): Promise<boolean> {
    for (let failures = 0; !this.#life.signal.aborted; ) {
      const { status, wasStopped } = await this.#runOnce(spec);
      if (this.#life.signal.aborted) return status === 0;
      failures = wasStopped ? 0 : failures + 1;
      if (wasStopped) continue;
      if (policy === "Never" || (policy === "OnFailure" && status === 0)) return status === 0;
      await pause(backoffMs(failures, RESTART_BACKOFF), this.#life.signal).catch(() => {});
    }
    return false;
  }

  async #runOnce(spec: JsonObject): Promise<NonNullable<ContainerRun["exit"]>> {
    const run: ContainerRun = {
      container: stringAt(spec, "name") ?? "",
      startedAt: Date.now(),
      isReady: false,
      log: "",
    };
    const ending = await this.#start(spec, run).catch((error: unknown) => {
      this.runs.push(Object.assign(run, { problem: `it could not be started: ${messageOf(error)}` }));
      return { status: START_ERROR, wasStopped: this.#life.signal.aborted };
    });
    run.isReady = false;
    run.exit = { ...ending, at: Date.now() };
    this.#onChange();
    return run.exit;
  }

  async #start(spec: JsonObject, run: ContainerRun): Promise<{ status: number; wasStopped: boolean }> {
    const { runner, imageOf, directory } = this.#setting;
    const image = imageOf(stringAt(spec, "image") ?? "");
    if (!image) throw new PawlError(`its image ${stringAt(spec, "image")} was not given`);
    const [network, context] = await Promise.all([this.#openNetwork(), this.#volumes.refresh()]);
    this.#life.signal.throwIfAborted();
    const prepared = prepareContainer(spec, image, context, { volumes: this.#volumes, directory });
    const container = Container.start(runner, network, prepared.spec, prepared.command, (text) => this.#log(run, text));
    const probing = new AbortController();
    this.#running.add(container);
    this.runs.push(run);
    this.#onChange();
    const listener: ProbeListener = {
      onReadiness: (failure) => {
        if (probing.signal.aborted) return;
        Object.assign(run, { isReady: failure === undefined, problem: failure });
        this.#onChange();
      },
      onDead: (reason) => {
        if (probing.signal.aborted) return;
        probing.abort();
        run.problem = reason;
        void container.stop(this.#graceMs());
      },
    };
    watchProbes({ spec, container, network, signal: probing.signal }, listener).catch(() => {});
    const status = await container.ended;
    // A probe that failed while it was still starting is not why it ended.
    if (!probing.signal.aborted) run.problem = undefined;
    probing.abort();
    this.#running.delete(container);
    return { status, wasStopped: this.#stopped.has(container) };
  }

  #log(run: ContainerRun, text: string): void {
    run.log = withOutput(run.log, text);
    run.loggedLength = (run.loggedLength ?? 0) + text.length;
    if ((this.#logged += text.length) > LOG_FILE_LIMIT || this.#setting.signal.aborted) return;
    const file = `${encodeURIComponent(`${this.namespace}_${this.name}_${run.container}`).slice(0, 240)}.log`;
    appendFileSync(join(this.#setting.logDirectory, file), text, { mode: 0o600 });
  }
}
