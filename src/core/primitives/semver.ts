// The `semver` package will not do: it takes a leading `v` and spaces, and refuses numbers above 2^53.

export interface Semver {
  numbers: bigint[];
  prerelease: string[];
}

const SYNTAX = /^(\d+\.\d+\.\d+)(?:-([\dA-Za-z.-]+))?(?:\+([\dA-Za-z.-]+))?$/;

const isNumeric = (part: string): boolean => /^\d+$/.test(part);

function isWellFormed(part: string): boolean {
  return isNumeric(part) ? /^(0|[1-9]\d{0,19})$/.test(part) && BigInt(part) < 2n ** 64n : part !== "";
}

export function parseSemver(text: string): Semver | undefined {
  const [, core, pre, build] = SYNTAX.exec(text) ?? [];
  if (core === undefined || build?.split(".").includes("")) return undefined;
  const [numbers, prerelease] = [core.split("."), pre?.split(".") ?? []];
  return [...numbers, ...prerelease].every(isWellFormed) ? { numbers: numbers.map(BigInt), prerelease } : undefined;
}

function sign<T extends bigint | number | string>(left: T, right: T): number {
  return Number(left > right) - Number(left < right);
}

function comparePrerelease(a: string, b: string | undefined): number {
  if (b === undefined) return 1;
  if (isNumeric(a) !== isNumeric(b)) return isNumeric(a) ? -1 : 1;
  return isNumeric(a) ? sign(BigInt(a), BigInt(b)) : sign(a, b);
}

/** -1, 0 or 1. Build metadata plays no part. */
export function compareSemver(a: Semver, b: Semver): number {
  const signs = [
    ...a.numbers.map((number, index) => sign(number, b.numbers[index] ?? 0n)),
    Number(a.prerelease.length === 0) - Number(b.prerelease.length === 0),
    ...a.prerelease.map((part, index) => comparePrerelease(part, b.prerelease[index])),
    sign(a.prerelease.length, b.prerelease.length),
  ];
  return signs.find((each) => each !== 0) ?? 0;
}
