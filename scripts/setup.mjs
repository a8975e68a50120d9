// Makes a checkout ready to run: installs packages and builds, each only when out of date.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, ...args) {
  // Standard output belongs to the command that follows.
  const { status } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// npm runs `prepare` after an install of its own, except for `npm install -g .`, which installs nothing here.
const installedAt = modified("node_modules/.package-lock.json");
if (process.env.npm_lifecycle_event === "prepare" ? installedAt === 0 : installedAt < modified("package-lock.json")) {
  run("npm", "ci", "--global=false", "--include=dev", "--ignore-scripts");
}

const sources = readdirSync(join(root, "src"), { recursive: true }).map((path) => join("src", path));
const newestInput = Math.max(...[...sources, "package.json", "node_modules/.package-lock.json"].map(modified));
if (modified("dist/types/engine/index.d.ts") < newestInput) run(process.execPath, "scripts/build.mjs");
