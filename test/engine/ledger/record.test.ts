import fc from "fast-check";
import { expect, test } from "vitest";
import { percentOf, type RevisionState } from "../../../src/core/release/events.js";
import { validateReleaseId } from "../../../src/engine/ledger/names.js";
import { doneStepsOf, encodeSteps, type RevisionRecord, withRevision } from "../../../src/engine/ledger/record.js";

const SEEDED = { seed: 486, numRuns: 200 };

test("any set of steps survives its encoding", () => {
  fc.assert(
    fc.property(fc.array(fc.boolean(), { maxLength: 700, size: "max" }), (flags) => {
      const done = new Set(flags.flatMap((isDone, step) => (isDone ? step : [])));
      expect(doneStepsOf({ doneSteps: encodeSteps(done, flags.length), total: flags.length })).toEqual(done);
    }),
    SEEDED,
  );
});

test("the percentage is 100 only when all is done, and never above the truth", () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 100_000 }), fc.nat(3), (total, left) => {
      const done = Math.max(0, total - left);
      expect(percentOf(done, total) === 100).toBe(done === total);
      expect(percentOf(done, total) * total).toBeLessThanOrEqual(done * 100);
    }),
    SEEDED,
  );
});

test("a history keeps the last ten revisions and the last that succeeded, and only its newest can be running", () => {
  const states = fc.constantFrom<RevisionState>("failed", "failed", "running", "running", "interrupted", "succeeded");
  fc.assert(
    fc.property(fc.array(states, { minLength: 1, maxLength: 40, size: "max" }), (all) => {
      const revisions = all.reduce<RevisionRecord[]>(
        (kept, state, revision) => withRevision(kept, { revision, state } as RevisionRecord),
        [],
      );
      const wayBack = all.slice(0, -1).lastIndexOf("succeeded");
      const expected = [...all.keys()].filter((revision) => revision >= all.length - 10 || revision === wayBack);
      expect(revisions.map(({ revision }) => revision)).toEqual(expected);
      expect(revisions.slice(0, -1).map(({ state }) => state)).not.toContain("running");
    }),
    SEEDED,
  );
});

test.for(["", "Upper", "a.b", "-a", "a-", "a/b", "a,b=c", "a\n", "x".repeat(64)])(
  "%j names no release and no namespace",
  (text) => {
    expect(() => validateReleaseId({ name: text, namespace: "shop" })).toThrow("not a valid release name");
    expect(() => validateReleaseId({ name: "demo", namespace: text })).toThrow("not a valid namespace");
  },
);

test.for([
  ["corrections of drift go first", "abc" + "c".repeat(20), "abc" + "c".repeat(7)],
  ["the previous version stays in a full history", "abcdefghij" + "j".repeat(20), "cdefghijjj"],
  ["new versions push the oldest out", "abcdefghijkl", "cdefghijkl"],
] as const)("in a history, %s", ([, sources, expected]) => {
  const revisions = sources
    .split("")
    .reduce<RevisionRecord[]>(
      (kept, sourceDigest, revision) =>
        withRevision(kept, { revision, sourceDigest, operation: "upgrade", state: "succeeded" } as RevisionRecord),
      [],
    );
  expect(revisions.map(({ sourceDigest }) => sourceDigest).join("")).toBe(expected);
});
