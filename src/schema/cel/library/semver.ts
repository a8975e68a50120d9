import { sign } from "../comparison.js";
import { fail } from "../failure.js";
import { Boxed, type Semver, type Value } from "../values.js";
import { orderingOf, overload, type Overload } from "./overload.js";

// The `semver` package will not do: it takes a leading `v` and spaces, and refuses numbers above 2^53.

const SYNTAX = /^(\d+\.\d+\.\d+)(?:-([\dA-Za-z.-]+))?(?:\+([\dA-Za-z.-]+))?$/;

const isNumeric = (part: string): boolean => /^\d+$/.test(part);

function isWellFormed(part: string): boolean {
  return isNumeric(part) ? /^(0|[1-9]\d{0,19})$/.test(part) && BigInt(part) < 2n ** 64n : part !== "";
}

/** Drops a `v` and leading zeros, and fills in a missing minor or patch. */
function normalized(text: string): string {
  const [major = "", minor = "0", ...rest] = text.replace(/^v/, "").split(".");
  const parts = [major, minor, rest.length > 0 ? rest.join(".") : "0"];
  return parts.map((part) => part.replace(/^0+(?=\d)/, "").replace(/^(?=\D.)/, "0")).join(".");
}

function readSemver(text: string, normalize = false): Semver | undefined {
  const [, core, pre, build] = SYNTAX.exec(normalize ? normalized(text) : text) ?? [];
  if (core === undefined || build?.split(".").includes("")) return undefined;
  const [numbers, prerelease] = [core.split("."), pre?.split(".") ?? []];
  return [...numbers, ...prerelease].every(isWellFormed) ? { numbers: numbers.map(BigInt), prerelease } : undefined;
}

function semver(text: string, normalize = false): Value {
  return new Boxed("semver", readSemver(text, normalize) ?? fail("invalid semantic version"));
}

function comparePrerelease(a: string, b: string | undefined): number {
  if (b === undefined) return 1;
  if (isNumeric(a) !== isNumeric(b)) return isNumeric(a) ? -1 : 1;
  return isNumeric(a) ? sign(BigInt(a), BigInt(b)) : sign(a, b);
}

function order(a: Semver, b: Semver): number {
  const signs = [
    ...a.numbers.map((number, index) => sign(number, b.numbers[index] ?? 0n)),
    Number(a.prerelease.length === 0) - Number(b.prerelease.length === 0),
    ...a.prerelease.map((part, index) => comparePrerelease(part, b.prerelease[index])),
    sign(a.prerelease.length, b.prerelease.length),
  ];
  return signs.find((each) => each !== 0) ?? 0;
}

export const SEMVER: Overload[] = [
  overload("semver", ["string"], semver),
  overload("semver", ["string", "bool"], semver),
  overload("isSemver", ["string"], (text) => readSemver(text) !== undefined),
  overload("isSemver", ["string", "bool"], (text, normalize) => readSemver(text, normalize) !== undefined),
  ...[".major", ".minor", ".patch"].map((name, index) =>
    overload(name, ["semver"], ({ numbers }) => BigInt.asIntN(64, numbers[index] ?? 0n)),
  ),
  ...orderingOf("semver", order),
];
