import type { ChildProcess } from "node:child_process";
import { spawn } from "node:child_process";
import { connect, type Server, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { PawlError } from "../../core/primitives/index.js";
import type { Runner } from "./runner.js";

/** The address of the sandbox's `kubernetes` Service, for which its certificate is valid. */
export const API_ADDRESS = "127.96.0.1";
/** The Service's own port, 443, may be one that the pod listens on. */
export const API_PORT = 16_443;

// A socket belongs to the network that it was made in. So this process only makes sockets, and hands them to pawl.
const HOLDER = `
process.title = "pawl-pod-network";
const net = require("node:net");
require("node:fs").writeFileSync("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
process.on("disconnect", () => process.exit()).on("message", ({ id, host, port, listens }) => {
  const hand = () => process.send({ id }, made, () => listens && made.close());
  const made = listens ? net.createServer().listen(port, host, hand) : net.connect(port, host, hand);
  made.on("error", (error) => process.send({ id, error: error.message }));
});
process.send({ id: 0, pid: process.pid });`;

interface Answer {
  id: number;
  pid?: number;
  error?: string;
}

/** Joins two sockets, until either ends. */
export function splice(a: Socket, b: Socket): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const)
    from.on("error", () => to.destroy()).pipe(to);
}

/** A pod's network namespace. It has loopback alone, and the API server is all that answers there. */
export class PodNetwork {
  readonly #holder: ChildProcess;
  readonly #waiting = new Map<number, (answer: Omit<Answer, "id">, handle?: unknown) => void>();
  readonly #servers: Server[] = [];
  #questions = 0;
  #pid = 0;

  private constructor({ bwrap }: Runner) {
    const isolation = ["--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--unshare-net"];
    const args = [...isolation, "--die-with-parent", "--dev-bind", "/", "/", process.execPath, "-e", HOLDER];
    this.#holder = spawn(bwrap, args, {
      cwd: "/",
      env: {},
      detached: true,
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    const output = this.#holder.stderr ? text(this.#holder.stderr) : Promise.resolve("");
    const fail = (error: string): void => {
      for (const answer of this.#waiting.values()) answer({ error: error || "the pod's network has gone" });
    };
    this.#holder
      .on("message", (answer: Answer, handle) => this.#waiting.get(answer.id)?.(answer, handle))
      .on("error", (error) => fail(error.message))
      .on("exit", () => void output.then(fail));
  }

  /** Each of `ports` leads to the API server, which listens at `serverPort` on the machine's loopback. */
  static async open(runner: Runner, ports: readonly number[] = [], serverPort = 0): Promise<PodNetwork> {
    const network = new PodNetwork(runner);
    try {
      network.#pid = (await network.#answerTo(0)).pid ?? 0;
      for (const port of ports) {
        const server = (await network.#ask({ host: API_ADDRESS, port, listens: true })) as Server;
        server.on("connection", (socket) => splice(socket.setNoDelay(), connect(serverPort, "127.0.0.1").setNoDelay()));
        network.#servers.push(server);
      }
      return network;
    } catch (error) {
      network.close();
      throw error;
    }
  }

  /** A process that is in the namespace. */
  get pid(): number {
    return this.#pid;
  }

  async connect(port: number): Promise<Socket> {
    return (await this.#ask({ host: "127.0.0.1", port })) as Socket;
  }

  close(): void {
    for (const server of this.#servers) server.close();
    this.#holder.kill("SIGKILL");
  }

  async #ask(question: { host: string; port: number; listens?: boolean }): Promise<unknown> {
    const id = ++this.#questions;
    const answer = this.#answerTo(id);
    this.#holder.send({ id, ...question }, (error) => error && this.#waiting.get(id)?.({ error: error.message }));
    const { handle } = await answer;
    if (!handle) throw new PawlError("the connection was closed at once");
    return handle;
  }

  #answerTo(id: number): Promise<{ pid?: number; handle: unknown }> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ pid, error }, handle) => {
        this.#waiting.delete(id);
        if (error === undefined) resolve({ pid, handle });
        else reject(new PawlError(error));
      });
    });
  }
}
