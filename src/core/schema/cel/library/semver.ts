import { compareSemver, parseSemver, type Semver } from "../../../primitives/index.js";
import { Boxed, fail, type Value } from "../values.js";
import { type Overload, orderingOf, overload } from "./overload.js";

/** Drops a `v` and leading zeros, and fills in a missing minor or patch. */
function normalized(text: string): string {
  const [major = "", minor = "0", ...rest] = text.replace(/^v/, "").split(".");
  const parts = [major, minor, rest.length > 0 ? rest.join(".") : "0"];
  return parts.map((part) => part.replace(/^0+(?=\d)/, "").replace(/^(?=\D.)/, "0")).join(".");
}

export function readSemver(text: string, normalize = false): Semver | undefined {
  return parseSemver(normalize ? normalized(text) : text);
}

function semver(text: string, normalize = false): Value {
  return new Boxed("semver", readSemver(text, normalize) ?? fail("invalid semantic version"));
}

export const SEMVER: Overload[] = [
  overload("semver", ["string"], semver),
  overload("semver", ["string", "bool"], semver),
  overload("isSemver", ["string"], (text) => readSemver(text) !== undefined),
  overload("isSemver", ["string", "bool"], (text, normalize) => readSemver(text, normalize) !== undefined),
  ...[".major", ".minor", ".patch"].map((name, index) =>
    overload(name, ["semver"], ({ numbers }) => BigInt.asIntN(64, numbers[index] ?? 0n)),
  ),
  ...orderingOf("semver", compareSemver),
];
