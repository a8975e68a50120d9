/** A `RegExp` that means just what an RE2 pattern means, for ASCII text no longer than `longestText`. */
export interface NativePattern {
  regExp: RegExp;
  longestText: number;
}

const MOST_STEPS = 10_000_000;

const ESCAPED = /\\[!-/:-@[-`{-~]/.source;
const RANGE = /[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d/.source;
// A dash stands only first or last, where it cannot be taken for a range.
const CLASS = `\\[\\^?(?!\\])-?(?:${RANGE}|\\\\[dw]|${ESCAPED}|[ -,./:-@_\`{-~\\w])*-?\\]`;
const ATOM = `${CLASS}|${ESCAPED}|\\\\[dw]|[\\w !"#%&',./:;<=>@\`~-]`;
const REPEAT = /[*+?]|\{(?:0|[1-9]\d{0,2})(?:,(?:[1-9]\d{0,2})?)?\}/.source;
const TOKEN = new RegExp(`(${ATOM})(${REPEAT})?|\\((?:\\?:)?|\\)\\??|[|^$]`, "gy");

/**
 * Takes the plain syntax that both dialects share, with no repeated group. Backtracking is then bounded: each `?` or `|`
 * at most doubles the ways to match, and each other variable repeat multiplies them by the length of the text.
 */
export function nativePattern(pattern: string): NativePattern | undefined {
  const tokens = [...pattern.matchAll(TOKEN)];
  if (pattern === "" || tokens.map(([token]) => token).join("") !== pattern) return undefined;
  const isAnchored = pattern.startsWith("^") && !pattern.includes("|");
  const forks = tokens.filter(([token, , repeat]) => token === "|" || token === ")?" || repeat === "?").length;
  const repeats = tokens.filter(([, , repeat = ""]) => /[*+,]/.test(repeat)).length + (isAnchored ? 0 : 1);
  const ways = MOST_STEPS / pattern.length / 2 ** forks;
  const source = tokens.map(([token, atom, repeat = ""]) => (atom === "." ? `[^\\n]${repeat}` : token)).join("");
  try {
    // One more power, for the steps that each way takes.
    return { regExp: new RegExp(source), longestText: Math.floor(ways ** (1 / (repeats + 1))) - 1 };
  } catch {
    return undefined;
  }
}
