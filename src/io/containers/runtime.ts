import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { KubeObject } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import { Container } from "./container.js";
import { PodNetwork } from "./pod-network.js";
import type { Runner } from "./runner.js";
import { confinementError } from "./runner.js";
import type { PodSetting } from "./running-pod.js";
import { RunningPod } from "./running-pod.js";

/** Enough for a leader, its standby and a rollout's surge. A DaemonSet's other pods are simulated. */
const MAX_PODS_OF_OWNER = 3;

export interface RuntimeOptions {
  runner: Runner;
  /** Whether this pod's containers are to run. */
  isWanted: (pod: KubeObject) => boolean;
  imageOf: PodSetting["imageOf"];
}

/** Starts a container from an empty image, so that a machine which forbids that says so before any other work. */
export async function tryConfinement(runner: Runner): Promise<void> {
  const directory = fs.mkdtempSync(join(tmpdir(), "pawl-confinement-"));
  const [root, mountPoint] = [join(directory, "image"), join(directory, "root")];
  const absent = "/absent-program";
  let [output, network] = ["", undefined as PodNetwork | undefined];
  try {
    for (const path of [root, mountPoint]) fs.mkdirSync(path);
    network = await PodNetwork.open(runner);
    const user = { hostname: "trial", uid: 1, gid: 1, workingDirectory: "/", env: new Map<string, string>() };
    const spec = { root, directory, mountPoint, mounts: [], readOnlyRoot: true, ...user };
    await Container.start(runner, network, spec, [absent], (text) => (output += text)).ended;
  } catch (error) {
    output = messageOf(error);
  } finally {
    network?.close();
    fs.rmSync(directory, { recursive: true, force: true });
  }
  // It gets as far as looking for the program only if all before that has worked.
  if (!output.includes(absent)) throw confinementError(runner, output);
}

/** The pods that really run on a sandbox's node. */
export class Runtime {
  readonly #options: RuntimeOptions;
  readonly #setting: PodSetting;
  readonly #byAddress = new Map<string, RunningPod>();
  #isStopping = false;

  constructor(options: RuntimeOptions, setting: Omit<PodSetting, "runner" | "imageOf">) {
    this.#options = options;
    this.#setting = { ...setting, runner: options.runner, imageOf: options.imageOf };
    fs.mkdirSync(setting.directory, { recursive: true });
  }

  /** Those that have ended too. */
  get pods(): RunningPod[] {
    return [...this.#byAddress.values()];
  }

  podAt(address: string): RunningPod | undefined {
    return this.#byAddress.get(address);
  }

  wants(pod: KubeObject): boolean {
    return this.#options.isWanted(pod);
  }

  /** Undefined if its owner has enough pods that run. */
  start(pod: KubeObject, address: string, onChange: () => void): RunningPod | undefined {
    const kinOf = ({ metadata }: KubeObject): string =>
      `${metadata.ownerReferences?.[0]?.uid} ${metadata.labels?.["controller-revision-hash"]}`;
    const siblings = this.pods.filter(({ object, phase }) => !phase && kinOf(object) === kinOf(pod));
    if (this.#isStopping || siblings.length >= MAX_PODS_OF_OWNER) return undefined;
    const running = new RunningPod(pod, this.#setting, onChange);
    this.#byAddress.set(address, running);
    return running;
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await Promise.all(this.pods.map((pod) => pod.stop(0)));
  }
}
