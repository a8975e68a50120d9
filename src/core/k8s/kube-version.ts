/** The newest Kubernetes version whose APIs pawl knows. Offline it is the target, unless the user names another. */
export const NEWEST_KUBE_VERSION = "1.37";

/** The version whose validation of schemas and fields pawl follows where no server can be asked. */
export const VALIDATES_AS = "1.34";

/** From this version on, an update may keep an invalid value that it does not change. */
export const RATCHETS_SINCE = "1.30";

const SYNTAX = /^v?(\d+)\.(\d+)(?:\.(\d+))?(?:[-+].*)?$/;

export function isKubeVersion(text: string): boolean {
  return SYNTAX.exec(text)?.[1] === "1";
}

/** Whether `actual` is the release `wanted`, which stands for all its patches if it names none. */
export function isRelease(actual: string | undefined, wanted: string): boolean {
  const [have, want] = [SYNTAX.exec(actual ?? ""), SYNTAX.exec(wanted)];
  return !!have && !!want && [1, 2, 3].every((part) => (want[part] ?? have[part]) === have[part]);
}

/** A version without a patch number stands for its newest patch. What cannot be read is before nothing. */
export function isBefore(version: string, other: string): boolean {
  const [left, right] = [SYNTAX.exec(version.trim()), SYNTAX.exec(other.trim())];
  if (!left || !right) return false;
  const differences = [1, 2, 3].map((part) => Number(left[part] ?? Infinity) - Number(right[part] ?? 0));
  return (differences.find((difference) => difference !== 0) ?? 0) < 0;
}
