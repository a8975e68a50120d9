import { execFile } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { cacheDirectory } from "../../../src/io/oci/cache-directory.js";
import { removeTree } from "../../../src/io/oci/remove-tree.js";

const run = promisify(execFile);

/** A folder in pawl's cache that `install` has filled once. */
async function installed(name: string, install: (folder: string) => Promise<unknown>): Promise<string> {
  const folder = join(cacheDirectory(process.env), "test-programs", name);
  if (existsSync(`${folder}.done`)) return folder;
  removeTree(folder);
  mkdirSync(dirname(folder), { recursive: true });
  await install(folder);
  writeFileSync(`${folder}.done`, "");
  return folder;
}

/** The path of Traefik's program, from conda-forge. */
export async function installTraefik(version: string): Promise<string> {
  const create = ["create", "--yes", "--quiet", "--no-deps", "--override-channels", "-c", "conda-forge"];
  const folder = await installed(`traefik-${version}`, (prefix) =>
    run("micromamba", [...create, "--prefix", prefix, `traefik=${version}`]),
  );
  return join(folder, "bin/traefik");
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
