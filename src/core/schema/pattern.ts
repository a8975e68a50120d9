import type { RE2JS } from "re2js";
import { type NativePattern, nativePattern } from "./native-pattern.js";

const MOST_CACHED = 1000;
const cache = new Map<string, Pattern>();
let engine: typeof RE2JS | undefined;

class EngineNeeded extends Error {}

/** The pattern is not RE2. */
export class PatternError extends Error {}

/** A regular expression with Go's meaning, matched in bounded time. Use it inside `withPatterns`. */
export class Pattern {
  readonly #source: string;
  readonly #native: NativePattern | undefined;
  #compiled: RE2JS | undefined;

  private constructor(source: string) {
    this.#source = source;
    this.#native = nativePattern(source);
  }

  static of(source: string): Pattern {
    const known = cache.get(source);
    if (known) return known;
    // A rule may take its patterns from the objects, of which there is no end.
    if (cache.size >= MOST_CACHED) cache.clear();
    const pattern = new Pattern(source);
    cache.set(source, pattern);
    return pattern;
  }

  /** Whether it matches anywhere in the text. */
  test(text: string): boolean {
    const native = this.#native;
    if (native && text.length <= native.longestText && !/\P{ASCII}/u.test(text)) return native.regExp.test(text);
    return this.#re2().test(text);
  }

  /** Successive matches. As in Go, an empty match right after another does not count. */
  *matches(text: string): Generator<string> {
    const matcher = this.#re2().matcher(text);
    let end = -1;
    while (matcher.find()) {
      if (matcher.end() !== end) yield text.slice(matcher.start(), matcher.end());
      end = matcher.end();
    }
  }

  #re2(): RE2JS {
    if (!engine) throw new EngineNeeded();
    try {
      return (this.#compiled ??= engine.compile(this.#source));
    } catch (cause) {
      throw new PatternError("the pattern is not a valid regular expression", { cause });
    }
  }
}

/** Runs `work`, which must be repeatable: the first time that a pattern needs RE2, that is loaded and it starts again. */
export async function withPatterns<T>(work: () => T): Promise<T> {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof EngineNeeded)) throw error;
    engine = (await import("re2js")).RE2JS;
    return work();
  }
}
