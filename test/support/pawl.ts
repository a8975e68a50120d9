import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

/** `npm test` builds it first. `PAWL_TEST_CLI` names another build. */
export const CLI = process.env.PAWL_TEST_CLI ?? fileURLToPath(new URL("../../dist/cli/pawl.js", import.meta.url));

export interface Ended {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** Starts the built command line. `onLine` hears each line of standard output as it comes. */
export function startPawl(
  args: string[],
  { env = {}, onLine }: { env?: Record<string, string>; onLine?: (line: string) => void } = {},
) {
  const child = spawn(process.execPath, [CLI, ...args], {
    // With a bundle of certificates there, Node takes half as long again to start.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  let [stdout, stderr, heard] = ["", "", 0];
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    stdout += text;
    const lines = stdout.split("\n").slice(0, -1);
    for (const line of lines.slice(heard)) onLine?.(line);
    heard = lines.length;
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr += text));
  const ended = new Promise<Ended>((resolve, reject) => {
    child.on("error", reject).on("close", (status) => resolve({ status, stdout, stderr }));
  });
  return { child, ended };
}

export function runPawl(args: string[], env?: Record<string, string>): Promise<Ended> {
  return startPawl(args, { env }).ended;
}
