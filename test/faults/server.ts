import { pause } from "../../src/io/http/abort.js";
import type { Cluster } from "../../src/io/kube/cluster.js";
import { jsonLog, type Log } from "../../src/io/runtime/log.js";
import { startPawl } from "../support/pawl.js";
import { inline, type Life } from "./scenario.js";

/** A pawl that keeps running, as the command line and as the library start it. */
export interface Server {
  args: string[];
  serve: (open: () => Promise<Cluster>, log: Log, signal: AbortSignal) => Promise<void>;
}

/** Asks until there is an answer. */
export async function poll<T>(ask: () => T | Promise<T>, signal: AbortSignal): Promise<NonNullable<T>> {
  for (;;) {
    const answer = await ask();
    if (answer) return answer;
    await pause(300, signal);
  }
}

/** Starts a server, and a `user` who gets something done through it. */
export function serveUser(
  { args, serve }: Server,
  { kubeconfig, apart }: { kubeconfig: string; apart: boolean },
  user: (log: () => string, signal: AbortSignal) => Promise<void>,
): Life {
  let text = "";
  const write = (more: string) => void (text += more);
  const [log, leaving] = [() => text, new AbortController()];
  const own = apart ? startPawl([...args, "--kubeconfig", kubeconfig]) : undefined;
  own?.child.stderr.on("data", write);
  const { ended, stop } = own
    ? { ended: own.ended, stop: () => (own.child.kill("SIGTERM"), own.ended) }
    : inline(kubeconfig, (open, signal) => serve(open, jsonLog(write), signal));
  const abandon = () => leaving.abort();
  const quit = ended.then(() => Promise.reject(new Error("the server ended")));
  const done = Promise.race([user(log, leaving.signal), quit]);
  return { done, child: own?.child, shown: [], log, abandon, stop: () => (abandon(), stop()) };
}
