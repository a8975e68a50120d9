import type { ChildProcess } from "node:child_process";
import { spawn } from "node:child_process";
import { closeSync, readFileSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { codeOf, PawlError } from "../../core/primitives/index.js";
import { openBelow, resolveInRoot } from "./paths.js";
import { PodNetwork } from "./pod-network.js";
import type { Runner } from "./runner.js";

export interface Mount {
  /** A file or folder under `ContainerSpec.directory`. */
  source: string;
  subPath: string;
  target: string;
  readOnly: boolean;
}

export interface ContainerSpec {
  /** The image's files, which are never written. */
  root: string;
  /** The one folder of the machine that the mounts come from. */
  directory: string;
  /** An empty folder, on which the image is put together. */
  mountPoint: string;
  mounts: readonly Mount[];
  readOnlyRoot: boolean;
  hostname: string;
  uid: number;
  gid: number;
  workingDirectory: string;
  env: ReadonlyMap<string, string>;
}

const [ARGUMENTS_FD, INFO_FD, FIRST_MOUNT_FD] = [3, 4, 5];
/** A shell's status for a process that SIGKILL ended. */
const KILLED = 137;

/** The view from which a container is set up: the machine read-only, so that a link in a volume can lead to no write. */
function stageArguments({ root, directory, mountPoint }: ContainerSpec): string[] {
  return [
    [
      "--die-with-parent",
      "--cap-add",
      "ALL",
      "--ro-bind",
      "/",
      "/",
      "--dev-bind",
      "/dev",
      "/dev",
      "--bind",
      "/proc",
      "/proc",
    ],
    ["--bind", directory, directory, "--overlay-src", root, "--tmp-overlay", mountPoint],
  ].flat();
}

function confinementArguments(spec: ContainerSpec): string[] {
  const inside = (path: string): string => resolveInRoot(spec.root, path);
  const mounts = spec.mounts
    .map((mount, index) => ({ ...mount, target: inside(mount.target), fd: FIRST_MOUNT_FD + index }))
    .sort((a, b) => a.target.length - b.target.length);
  const args = [
    ["--unshare-user", "--disable-userns", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"],
    ["--uid", spec.uid, "--gid", spec.gid, "--cap-drop", "ALL", "--new-session", "--die-with-parent"],
    ["--info-fd", INFO_FD, "--hostname", spec.hostname, "--bind", spec.mountPoint, "/"],
    ["--proc", inside("/proc"), "--dev", inside("/dev"), "--dir", inside(spec.workingDirectory)],
    ...mounts.map(({ readOnly, fd, target }) => [readOnly ? "--ro-bind-fd" : "--bind-fd", fd, target]),
    spec.readOnlyRoot ? ["--remount-ro", "/"] : [],
    ["--chdir", spec.workingDirectory, "--clearenv"],
    ...[...spec.env].map(([name, value]) => ["--setenv", name, value]),
  ].flatMap((group) => group.map(String));
  // A NUL separates the arguments, so one in a value would add an option.
  if (args.some((arg) => arg.includes("\0"))) throw new PawlError("a variable or a path holds a NUL character");
  return args;
}

/** One process tree that sees an image, its mounts and a pod's network, and nothing else of the machine. */
export class Container {
  /** Resolves with the exit status once nothing of it runs. */
  readonly ended: Promise<number>;
  readonly #runner: Runner;
  readonly #spec: ContainerSpec;
  readonly #child: ChildProcess;
  /** The first process of its PID namespace, which leads its process group too. */
  readonly #init: Promise<number | undefined>;
  #hasEnded = false;

  private constructor(
    runner: Runner,
    spec: ContainerSpec,
    entry: string[],
    command: readonly string[],
    onOutput: (text: string) => void,
  ) {
    this.#runner = runner;
    this.#spec = spec;
    // Other users can read a command line, so the variables go through a pipe.
    const args = confinementArguments(spec);
    const mounts: number[] = [];
    try {
      for (const { source, subPath } of spec.mounts) mounts.push(openBelow(source, subPath));
      const confined = [runner.bwrap, "--args", String(ARGUMENTS_FD), "--", ...command];
      this.#child = spawn(runner.nsenter, ["--user", "--net", "--preserve-credentials", ...entry, ...confined], {
        cwd: "/",
        env: {},
        detached: true,
        stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", ...mounts],
      });
    } finally {
      for (const fd of mounts) closeSync(fd);
    }
    const { stdout, stderr, stdio } = this.#child;
    for (const stream of [stdout, stderr]) stream?.setEncoding("utf8").on("data", onOutput);
    (stdio[ARGUMENTS_FD] as Writable).on("error", () => {}).end(args.map((arg) => `${arg}\0`).join(""));
    this.#init = firstChunkOf(stdio[INFO_FD] as Readable).then(
      (info) => Number(/"child-pid": (\d+)/.exec(info)?.[1]) || undefined,
    );
    this.ended = new Promise((resolve) => {
      this.#child.on("error", (error) => onOutput(`${error.message}\n`));
      this.#child.on("exit", () => (this.#hasEnded = true)).on("close", (status) => resolve(status ?? KILLED));
    });
  }

  static start(
    runner: Runner,
    network: PodNetwork,
    spec: ContainerSpec,
    command: readonly string[],
    onOutput: (text: string) => void,
  ): Container {
    const entry = ["--target", String(network.pid), "--", runner.bwrap, ...stageArguments(spec), "--"];
    return new Container(runner, spec, entry, command, onOutput);
  }

  /** Runs a command among the same files and in the same network. It does not see this container's processes. */
  async exec(command: readonly string[], onOutput: (text: string) => void = () => {}): Promise<Container> {
    const init = await this.#init;
    if (init === undefined || this.#hasEnded) throw new PawlError("the container has ended");
    const [, stage = ""] = /^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${init}/status`, "utf8")) ?? [];
    return new Container(this.#runner, this.#spec, ["--mount", "--target", stage, "--"], command, onOutput);
  }

  /** Sends SIGTERM, and SIGKILL after `graceMs`. */
  async stop(graceMs = 0): Promise<void> {
    const timer = setTimeout(() => this.#child.kill("SIGKILL"), graceMs);
    const init = await this.#init;
    try {
      if (init !== undefined && !this.#hasEnded) process.kill(-init, graceMs > 0 ? "SIGTERM" : "SIGKILL");
    } catch (error) {
      if (codeOf(error) !== "ESRCH") throw error;
    }
    await this.ended;
    clearTimeout(timer);
  }
}

/** The pipe stays open in the processes around a container, so its end cannot be waited for. */
function firstChunkOf(stream: Readable): Promise<string> {
  return new Promise((resolve) => {
    stream
      .on("data", (chunk: Buffer) => resolve(chunk.toString()))
      .on("error", () => resolve(""))
      .on("close", () => resolve(""));
  });
}
