import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import type { Environment } from "../../core/primitives/index.js";

export function cacheDirectory(env: Environment): string {
  if (env.PAWL_CACHE_DIR) return resolve(env.PAWL_CACHE_DIR);
  const xdg = env.XDG_CACHE_HOME;
  return join(xdg && isAbsolute(xdg) ? xdg : join(env.HOME || homedir(), ".cache"), "pawl");
}
