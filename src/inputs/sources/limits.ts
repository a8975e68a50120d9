const MEBIBYTE = 1024 * 1024;

/** Far above any real release, and low enough that a broken or hostile input is refused before it exhausts memory. */
export const LIMITS = {
  /** Of one file, download or rendering, and of a folder's files together. */
  bytes: 128 * MEBIBYTE,
  filesInFolder: 20_000,
  nesting: 200,
  /** What YAML aliases may add to one source. */
  aliasedValues: 1_000_000,
  aliasedCharacters: 32 * MEBIBYTE,
  redirects: 10,
  downloadMs: 120_000,
  programMs: 300_000,
} as const;

export function inMebibytes(bytes: number): string {
  return `${bytes / MEBIBYTE} MiB`;
}
