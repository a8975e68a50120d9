import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildDockerfile } from "./dockerfile.js";
import type { RootFolder } from "./root-folder.js";

export type Recipe = (root: RootFolder) => void | Promise<void>;

const REPOSITORY = fileURLToPath(new URL("../../../..", import.meta.url));
const POSTGRES = "/usr/lib/postgresql";

/** Debian's layout, in whichever major version is installed. */
function postgresVersion(): string {
  const versions = existsSync(POSTGRES) ? readdirSync(POSTGRES) : [];
  const version = versions.find((major) => existsSync(join(POSTGRES, major, "bin/initdb")));
  if (!version) throw new Error(`there is no PostgreSQL server in ${POSTGRES}: install the package postgresql`);
  return version;
}

/** PostgreSQL finds its other files from where its programs lie, so they keep their paths. */
function addPostgres(root: RootFolder, ...programs: string[]): void {
  for (const name of programs) {
    const path = join(POSTGRES, postgresVersion(), "bin", name);
    root.addProgram(path);
    root.link(path, `/usr/local/bin/${name}`);
  }
}

async function addScripts(root: RootFolder, version: string, entryPoints: Record<string, string>): Promise<void> {
  root.addProgram(process.execPath, "/usr/local/bin/node");
  await build({
    absWorkingDir: REPOSITORY,
    entryPoints,
    outdir: root.place("/app"),
    outExtension: { ".js": ".mjs" },
    bundle: true,
    format: "esm",
    platform: "node",
    target: "node20",
    define: { "process.env.VERSION": JSON.stringify(version) },
  });
}

const postgres: Recipe = (root) => {
  const version = postgresVersion();
  addPostgres(root, "postgres", "initdb", "pg_isready", "psql");
  for (const name of ["plpgsql", "dict_snowball"]) root.addProgram(join(POSTGRES, version, "lib", `${name}.so`));
  root.copy(`/usr/share/postgresql/${version}`);
  root.copy("/usr/share/zoneinfo/UTC");
  root.copy(join(import.meta.dirname, "docker-entrypoint.sh"), "/usr/local/bin/docker-entrypoint.sh");
};

const webapp =
  (version: string): Recipe =>
  (root) => {
    addPostgres(root, "psql");
    return addScripts(root, version, {
      operator: "examples/webapp/operator/main.ts",
      web: "examples/webapp/app/main.ts",
    });
  };

const nodeFeatures =
  (version: string): Recipe =>
  (root) =>
    addScripts(root, version, {
      operator: "examples/node-features/operator/main.ts",
      worker: "examples/node-features/worker/main.ts",
      variant: "test/e2e/support/variant/main.ts",
    });

const signboard: Recipe = async (root) => {
  await addScripts(root, "1", { action: "examples/playbooks/signboard/action.ts" });
  root.entrypoint = "/usr/local/bin/action";
  writeFileSync(root.place(root.entrypoint), '#!/bin/sh\nexec node /app/action.mjs "$@"\n', { mode: 0o755 });
};

export const PAWL_IMAGE = "localhost/pawl:1";

/** Has a shell and busybox's commands, for a test's own pods and Jobs. */
export const BUSYBOX_IMAGE = "localhost/busybox:1";

export const RECIPES: Record<string, Recipe> = {
  [BUSYBOX_IMAGE]: () => {},
  [PAWL_IMAGE]: (root) => buildDockerfile(REPOSITORY, root),
  "localhost/postgres:15": postgres,
  "localhost/signboard-apb:1": signboard,
  "localhost/webapp:1.0.0": webapp("1.0.0"),
  "localhost/webapp:2.0.0": webapp("2.0.0"),
  "localhost/node-features:1.0.0": nodeFeatures("1.0.0"),
  "localhost/node-features:2.0.0": nodeFeatures("2.0.0"),
};
