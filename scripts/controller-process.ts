import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { OPERATOR_CONDITION } from "../src/core/k8s/kinds.js";
import { PawlError } from "../src/core/primitives/errors.js";
import { pause } from "../src/io/http/abort.js";
import type { Cluster } from "../src/io/kube/cluster.js";

const PAWL = fileURLToPath(new URL("../dist/cli/pawl.js", import.meta.url));

/** Runs the built OLM controller for as long as `work` takes. */
export async function withController<T>(
  cluster: Cluster,
  kubeconfig: string,
  work: (controller: ChildProcess) => Promise<T>,
  env: Record<string, string> = {},
): Promise<T> {
  const args = [PAWL, "controller", "run", "--serve=olm", "--settle=0", "--kubeconfig", kubeconfig];
  const controller = spawn(process.execPath, args, {
    stdio: ["ignore", "ignore", "pipe"],
    env: { ...process.env, ...env },
  });
  let lastWords = "";
  controller.stderr.on("data", (text: Buffer) => (lastWords = text.toString()));
  const ended = once(controller, "close");
  const fails = ended.then(() => Promise.reject(new PawlError(`the controller ended: ${lastWords}`)));
  const serves = async (): Promise<T> => {
    while (controller.exitCode === null && !(await cluster.discover({ refresh: true })).find(OPERATOR_CONDITION))
      await pause(200);
    return work(controller);
  };
  try {
    return await Promise.race([serves(), fails]);
  } finally {
    controller.kill("SIGKILL");
    await ended;
  }
}
