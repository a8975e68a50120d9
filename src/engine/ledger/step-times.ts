/** A step's index, and when it began and ended, in milliseconds since its revision began. */
export type Span = [step: number, startMs: number, endMs?: number];

/** The head is one Secret, which is written several times a second. */
const MAX_SPANS = 250;

/** How many neighbouring steps share one place in the record. */
export function strideOf(total: number): number {
  return Math.max(1, Math.ceil(total / MAX_SPANS));
}

/** Times the steps of a run. */
export class StepTimes {
  readonly #spans: Map<number, Span>;
  readonly #stride: number;
  readonly #now: () => number;

  /** Of an earlier attempt's spans, those that its death left open say nothing. */
  constructor(total: number, earlier: readonly Span[], now: () => number) {
    this.#spans = new Map(earlier.filter((span) => span.length === 3).map((span) => [span[0], span]));
    this.#stride = strideOf(total);
    this.#now = now;
  }

  /** Gives the way to end it. */
  begin(step: number): () => void {
    const startMs = this.#now();
    this.#spans.set(step, [step, startMs]);
    return () => this.#spans.set(step, [step, startMs, Math.max(startMs, this.#now())]);
  }

  /** The longest of each run of neighbours. That keeps every stage in sight, and names what held it up. */
  longest(): Span[] {
    const now = this.#now();
    const lengthOf = ([, startMs, endMs = now]: Span): number => endMs - startMs;
    const kept = new Map<number, Span>();
    for (const span of this.#spans.values()) {
      const place = Math.floor(span[0] / this.#stride);
      const conflicting = kept.get(place);
      if (!conflicting || lengthOf(span) > lengthOf(conflicting)) kept.set(place, span);
    }
    return [...kept.values()];
  }
}
