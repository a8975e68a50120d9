import { groupBy } from "../../src/core/primitives/group-by.js";

/** What is counted, in the order of the report. */
export const STAGES = {
  install: "old sides install",
  uninstall: "old sides uninstall, and leave only what was reported as kept",
  check: "checks against the cluster agree with the offline form",
  upgrade: "accepted edges upgrade",
  repair: "changed selectors upgrade with --repair",
  migrate: "dropped stored versions upgrade with their objects whole, or are refused with nothing changed",
  teardown: "releases uninstall with their examples, and leave only what was reported as kept",
  subscribe: "old sides install through a Subscription",
  follow: "Subscriptions upgrade when their catalog offers the new side",
  unsubscribe: "operators go with their CSV",
  census: "clusters hold the names that they held before the run",
} as const;

export type Stage = keyof typeof STAGES;

export interface Result {
  edge: string;
  stage: Stage;
  /** Empty if it passed. */
  misses: string[];
  /** A way of passing that is counted by itself. */
  manner?: string;
}

export class Tally {
  readonly results: Result[] = [];
  readonly leftOut: { edge: string; reason: string }[] = [];
  readonly examples = { present: 0, unconvertible: 0 };
  /** The edges that needed stand-ins. */
  readonly helped = new Set<string>();

  get hasMisses(): boolean {
    return this.results.some(({ misses }) => misses.length > 0);
  }

  report(): string {
    const counts = Object.entries(STAGES).flatMap(([stage, claim]) => {
      const results = this.results.filter((result) => result.stage === stage);
      const passed = results.filter(({ misses }) => misses.length === 0);
      const manners = [...groupBy(passed, ({ manner }) => manner)].flatMap(([manner, { length }]) =>
        manner ? `  ${length} ${manner}` : [],
      );
      return results.length === 0 ? [] : [`${passed.length} of ${results.length} ${claim}`, ...manners];
    });
    const { present, unconvertible } = this.examples;
    return [
      ...this.leftOut.map(({ edge, reason }) => `Left out: ${edge}: ${reason}`).sort(),
      ...this.results.flatMap(({ edge, stage, misses }) => misses.map((miss) => `MISS: ${edge}: ${stage}: ${miss}`)),
      ...counts,
      `Edges left out: ${this.leftOut.length}. Edges with stand-ins: ${this.helped.size}.`,
      `Examples created: ${present}. Not created, for want of a conversion webhook: ${unconvertible}.`,
    ].join("\n");
  }
}
