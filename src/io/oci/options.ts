import type { Environment } from "../../core/primitives/environment.js";

export interface PullOptions {
  /** Where credentials, proxies and the cache are looked up. The process's own unless given. */
  env?: Environment;
  /** Such as `linux/arm64`. Unless given, `linux/amd64`, or else any Linux image that an index offers. */
  platform?: string;
  /** Docker configs as JSON, such as those of pull secrets. They come before the files, and name no helper to run. */
  dockerConfigs?: readonly unknown[];
  signal?: AbortSignal;
}
