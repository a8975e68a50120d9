import { execFile } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { cacheDirectory } from "../../src/io/oci/cache-directory.js";
import { removeTree } from "../../src/io/oci/remove-tree.js";

const run = promisify(execFile);

/** A folder in pawl's cache that `install` has filled once. */
export async function installed(name: string, install: (folder: string) => Promise<unknown>): Promise<string> {
  const folder = join(cacheDirectory(process.env), "test-programs", name);
  if (existsSync(`${folder}.done`)) return folder;
  removeTree(folder);
  mkdirSync(dirname(folder), { recursive: true });
  await install(folder);
  writeFileSync(`${folder}.done`, "");
  return folder;
}

/** The folder that holds one package of conda-forge, without what it depends on. */
export function installFromConda(name: string, version: string): Promise<string> {
  const create = ["create", "--yes", "--quiet", "--no-deps", "--override-channels", "-c", "conda-forge"];
  return installed(`${name}-${version}`, (prefix) =>
    run("micromamba", [...create, "--prefix", prefix, `${name}=${version}`]),
  );
}
