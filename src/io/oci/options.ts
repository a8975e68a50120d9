import type { Environment } from "../../core/primitives/index.js";

const MEBIBYTE = 1024 * 1024;

/** Far above any operator's image, and low enough that a broken or hostile one cannot exhaust memory or disk. */
export const PULL_LIMITS = {
  /** Of a manifest, an index, a config or a token. */
  documentBytes: 8 * MEBIBYTE,
  /** Of all layers together, as they are sent. */
  imageBytes: 8192 * MEBIBYTE,
  /** Of one layer, once decompressed. */
  unpackedBytes: 16_384 * MEBIBYTE,
  /** Files, folders and links in all layers. */
  entries: 1_000_000,
  /** Of all the names in all layers. */
  nameBytes: 128 * MEBIBYTE,
  pathDepth: 256,
  /** Of the files that one call reads into memory. */
  readBytes: 128 * MEBIBYTE,
  layers: 256,
  nestedIndexes: 4,
  redirects: 10,
  attempts: 3,
  silenceMs: 30_000,
  longestPauseMs: 10_000,
  credentialHelperMs: 30_000,
} as const;

export interface PullOptions {
  /** Where credentials, proxies and the cache are looked up. The process's own unless given. */
  env?: Environment;
  /** Such as `linux/arm64`. Unless given, `linux/amd64`, or else any Linux image that an index offers. */
  platform?: string;
  /** Docker configs as JSON, such as those of pull secrets. They come before the files, and name no helper to run. */
  dockerConfigs?: readonly unknown[];
  signal?: AbortSignal;
}
