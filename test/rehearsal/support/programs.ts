import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { installed, installFromConda } from "../../support/installed.js";

const run = promisify(execFile);

/** The path of Traefik's program, from conda-forge. */
export async function installTraefik(version: string): Promise<string> {
  return join(await installFromConda("traefik", version), "bin/traefik");
}

export const PEPR = "1.1.4";

/** The `node_modules` folder that holds Pepr. */
export async function installPepr(): Promise<string> {
  const install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", `pepr@${PEPR}`];
  return join(
    await installed(`pepr-${PEPR}`, (prefix) => run("npm", [...install, "--prefix", prefix])),
    "node_modules",
  );
}
