import { compareSemver, InputError, parseSemver, type Semver } from "../../../core/primitives/index.js";

// The rules are those of Go's blang/semver, which OLM uses. They differ from npm's: see docs/guide/catalogs.md.

export type Range = (version: string) => boolean;

type Comparator = [operator: string, version: string];

const ACCEPTED_SIGNS = new Map([
  ["", [0]],
  ["=", [0]],
  ["==", [0]],
  ["!", [-1, 1]],
  ["!=", [-1, 1]],
  ["<", [-1]],
  ["<=", [-1, 0]],
  [">", [1]],
  [">=", [0, 1]],
]);

function expanded([operator, version]: Comparator): Comparator[] {
  const [, major, minor] = /^(\d+)(?:\.(\d+|x))?\.x$/.exec(version) ?? [];
  if (major === undefined) return [[operator, version]];
  // `1.x.x` counts as `1.0.x`.
  const second = minor === undefined || minor === "x" ? "0" : minor;
  const low = `${major}.${second}.0`;
  const high = minor === undefined ? `${BigInt(major) + 1n}.0.0` : `${major}.${BigInt(second) + 1n}.0`;
  const from = (bound: string): Comparator => [">=", bound];
  const below = (bound: string): Comparator => ["<", bound];
  if (operator === ">" || operator === ">=") return [from(operator === ">" ? high : low)];
  if (operator === "<" || operator === "<=") return [below(operator === "<" ? low : high)];
  if (operator === "!" || operator === "!=") return [below(low), from(high)];
  return ACCEPTED_SIGNS.has(operator) ? [from(low), below(high)] : [["=", low]];
}

function testsOf(word: string, refuse: (why: string) => Error): ((version: Semver) => boolean)[] {
  const [, written = "", rest] = /^(\D*)(\d.*)$/s.exec(word) ?? [];
  if (rest === undefined) throw refuse(`"${word}" holds no version`);
  return expanded([written, rest]).map(([operator, text]) => {
    const [signs, bound] = [ACCEPTED_SIGNS.get(operator), parseSemver(text)];
    if (!signs) throw refuse(`"${operator}" is none of the operators <, <=, >, >=, = and !=`);
    if (!bound) throw refuse(`"${text}" is not a version of three parts`);
    return (version) => signs.includes(compareSemver(version, bound));
  });
}

export function parseRange(text: string): Range {
  const refuse = (why: string): Error =>
    new InputError(`"${text}" is not a version range: ${why}; write one such as ">=1.2.0 <2.0.0" or 1.2.x`);
  const words = text.split(/(?<![<>= ]) +/).map((word) => word.replaceAll(" ", ""));
  const alternatives: ((version: Semver) => boolean)[][] = [[]];
  for (const word of words.filter(Boolean)) {
    if (word === "||") alternatives.push([]);
    else alternatives.at(-1)?.push(...testsOf(word, refuse));
  }
  if (alternatives.some((tests) => tests.length === 0)) throw refuse("a comparison is missing");
  return (version) => {
    const parsed = parseSemver(version);
    return parsed !== undefined && alternatives.some((tests) => tests.every((test) => test(parsed)));
  };
}

/** For a range that validation reports: a bad one covers nothing. */
export function lenientRange(text: string | undefined): Range {
  try {
    return text ? parseRange(text) : () => false;
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return () => false;
  }
}

/** By precedence. Builds of one version, and texts that are no versions, go in natural order. */
export function compareVersions(left: string, right: string): number {
  const [a, b] = [parseSemver(left), parseSemver(right)];
  return (a && b && compareSemver(a, b)) || (left === right ? 0 : left.localeCompare(right, "en", { numeric: true }));
}
