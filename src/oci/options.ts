export type Environment = Readonly<Record<string, string | undefined>>;

export interface PullOptions {
  /** Where credentials, proxies and the cache are looked up. The process's own unless given. */
  env?: Environment;
  /** Such as `linux/arm64`. Unless given, `linux/amd64`, or else any Linux image that an index offers. */
  platform?: string;
  signal?: AbortSignal;
}
