import { RE2JS } from "re2js";

const MAX_CACHED = 1000;
const cache = new Map<string, Pattern>();

/** The pattern is not RE2. */
export class PatternError extends Error {}

/** A regular expression with Go's meaning, matched in bounded time. */
export class Pattern {
  readonly #compiled: RE2JS;

  private constructor(source: string) {
    try {
      this.#compiled = RE2JS.compile(source);
    } catch (cause) {
      throw new PatternError("the pattern is not a valid regular expression", { cause });
    }
  }

  static of(source: string): Pattern {
    const known = cache.get(source);
    if (known) return known;
    // A rule may take its patterns from the objects, of which there is no end.
    if (cache.size >= MAX_CACHED) cache.clear();
    // Copied, so that the text of its manifest can be freed.
    const kept = structuredClone(source);
    const pattern = new Pattern(kept);
    cache.set(kept, pattern);
    return pattern;
  }

  /** Whether it matches anywhere in the text. */
  test(text: string): boolean {
    return this.#compiled.test(text);
  }

  /** Successive matches. As in Go, an empty match right after another does not count. */
  *matches(text: string): Generator<string> {
    const matcher = this.#compiled.matcher(text);
    let end = -1;
    while (matcher.find()) {
      if (matcher.end() !== end) yield text.slice(matcher.start(), matcher.end());
      end = matcher.end();
    }
  }
}
