import semver from "semver";
import { InputError, listed } from "../../../core/primitives/index.js";
import type { SourceOptions } from "../source.js";

const NEAREST_SHOWN = 5;

/** Helm reads `v1.2` as 1.2.0. */
function parsed(version: string): semver.SemVer | null {
  return semver.parse(version) ?? (/^v?\d+(?:\.\d+)?$/.test(version) ? semver.coerce(version) : null);
}

/** Whether a version is the one asked for or lies in the range. Helm also joins bounds with commas, and has `!=`. */
export function meets(version: string, wanted: string, includePrerelease = false): boolean {
  if (version.replace(/^v/, "") === wanted.replace(/^v/, "")) return true;
  const candidate = parsed(version);
  if (!candidate || wanted.includes("+")) return false;
  const isIn = (range: string): boolean =>
    semver.satisfies(candidate, range.replaceAll(",", " "), {
      includePrerelease: includePrerelease || /\d-\w/.test(range),
    });
  return wanted.split("||").some((part) => {
    const excluded = [...part.matchAll(/!=\s*([^\s,]+)/g)].map(([, other = ""]) => other);
    return isIn(part.replace(/!=\s*[^\s,]+/g, "")) && !excluded.some(isIn);
  });
}

/** Without what is no version, such as the tag of a signature. */
export function newestFirst(versions: readonly string[]): string[] {
  return versions
    .flatMap((text) => {
      const version = parsed(text);
      return version ? { text, version } : [];
    })
    .sort((a, b) => semver.compareBuild(b.version, a.version))
    .map(({ text }) => text);
}

/** Whether a version comes after the installed one. A prerelease counts only after a prerelease. */
export function isUpgradeOf(installed: string, version: string): boolean {
  const [old, next] = [parsed(installed), parsed(version)];
  return (
    old !== null && next !== null && semver.gt(next, old) && (next.prerelease.length === 0 || old.prerelease.length > 0)
  );
}

export function nearestTo(wanted: string | undefined, versions: readonly string[]): string[] {
  const target = semver.coerce(wanted);
  const place = target ? versions.findIndex((version) => semver.lte(parsed(version) ?? target, target)) : 0;
  const start = Math.min((place < 0 ? versions.length : place) - 2, versions.length - NEAREST_SHOWN);
  return versions.slice(Math.max(0, start)).slice(0, NEAREST_SHOWN);
}

/** The newest version that meets `--version`, as Helm chooses. `hint` is a sentence for when there is none. */
export function chooseVersion(
  offered: readonly string[],
  { chartVersion: wanted, devel }: Pick<SourceOptions, "chartVersion" | "devel">,
  what: string,
  hint?: string,
): string {
  const versions = newestFirst(offered);
  const chosen = versions.find((each) => each === wanted) ?? versions.find((each) => meets(each, wanted ?? "*", devel));
  if (chosen) return chosen;
  const isPrerelease = versions.some((each) => meets(each, wanted ?? "*", true));
  const sentences = [
    `there is no ${wanted === undefined ? "released version" : `version ${wanted}`} of ${what}`,
    versions.length > 0 && `The nearest are ${listed(nearestTo(wanted, versions), NEAREST_SHOWN)}`,
    isPrerelease ? "Pass --devel to allow a prerelease" : hint,
  ];
  throw new InputError(sentences.filter(Boolean).join(". "), undefined, { code: "unknown-version" });
}
