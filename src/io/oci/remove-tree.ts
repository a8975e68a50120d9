import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";

/** A container may have left a folder that not even its owner can enter. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    spawnSync("chmod", ["-R", "u+rwX", "--", path]);
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  }
}
