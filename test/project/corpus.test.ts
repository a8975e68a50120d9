import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { disagreements, unreportedLabels } from "../../scripts/corpus/agreement.js";
import { courseOf, type Edge, subsetOf } from "../../scripts/corpus/edges.js";
import { lostPaths } from "../../scripts/corpus/examples.js";
import { EVERYTHING, runInLanes } from "../../scripts/corpus/lanes.js";
import type { CheckResult, Severity } from "../../src/core/release/finding.js";

const edge = (name: string, ...labels: string[]): Edge => ({ name, package: name, from: "", to: "", labels });

function result(...findings: [Severity, string, string?][]): CheckResult {
  const object = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  return {
    verdict: "pass",
    notChecked: [],
    findings: findings.map(([severity, rule, path]) => ({ severity, rule, path, object, message: "", remedy: "" })),
  };
}

describe("the corpus run", () => {
  test.each([
    [["accepted"], "upgrade"],
    [["selector-immutable"], "repair"],
    [["selector-immutable", "existing-object-invalid"], "none"],
    [["selector-immutable", "stored-version-dropped"], "migrate"],
    [["api-removed"], "none"],
  ])("takes an edge labelled %j on the course %s", (labels, course) => {
    expect(courseOf(edge("a", ...labels))).toBe(course);
  });

  test("draws a subset by its seed alone, with every course in it", () => {
    const common = Array.from({ length: 50 }, (_, index) => edge(`p${index}`, "accepted"));
    const edges = [...common, edge("r", "selector-immutable"), edge("m", "stored-version-dropped")];
    const drawn = subsetOf(edges, 6, "1");
    expect(drawn).toHaveLength(6);
    expect(new Set(drawn.map(courseOf))).toEqual(new Set(["upgrade", "repair", "migrate"]));
    expect(subsetOf(edges.toReversed(), 6, "1").toReversed()).toEqual(drawn);
    expect(subsetOf(edges, 6, "2")).not.toEqual(drawn);
  });

  test("runs every job, within its lanes, and never beside one with the same claim", async () => {
    const shapes = fc.array(fc.tuple(fc.subarray(["a", "b", "c", "d", EVERYTHING], { maxLength: 2 }), fc.nat(3)));
    const property = fc.asyncProperty(shapes, fc.integer({ min: 1, max: 4 }), async (jobs, lanes) => {
      const running = new Set<string[]>();
      let ended = 0;
      const run = async (claims: string[], turns: number) => {
        const held = [...running].flat();
        expect(running.size).toBeLessThan(claims.includes(EVERYTHING) ? 1 : lanes);
        expect(held.filter((name) => name === EVERYTHING || claims.includes(name))).toEqual([]);
        running.add(claims);
        for (let turn = 0; turn <= turns; turn++) await nextTurn();
        running.delete(claims);
        ended++;
      };
      const toJob = ([claims, turns]: [string[], number]) => ({
        claims: new Set(claims),
        run: () => run([...claims], turns),
      });
      await runInLanes(jobs.map(toJob), lanes);
      expect(ended).toBe(jobs.length);
    });
    await fc.assert(property, { seed: 1 });
  });

  test.each([
    [{ a: 1 }, { a: 1, added: 2 }, []],
    [{ a: { b: false } }, { a: {} }, [".a.b"]],
    [{ a: [{ b: 1 }] }, { a: [{ b: "1" }] }, [".a[0].b"]],
    [{ a: [1, 2] }, { a: [1] }, [".a"]],
  ])("from %j to %j, finds %j lost", (before, after, paths) => {
    expect(lostPaths(before, after)).toEqual(paths);
  });

  test("tells the forms of check apart by severity, rule and field, and not by information", () => {
    const offline = result(["error", "immutable-field", "spec.selector"], ["info", "schema-tightened"]);
    expect(disagreements(offline, result(["error", "immutable-field", "spec.selector"]))).toEqual([]);
    expect(disagreements(offline, result(["warning", "immutable-field", "spec.selector"]))).toEqual([
      expect.stringMatching(/^only offline: error immutable-field deployment.web spec.selector:/),
      expect.stringMatching(/^only against the cluster: warning immutable-field deployment.web spec.selector:/),
    ]);
  });

  test("misses a label that no finding bears out", () => {
    const found = result(["error", "immutable-field"], ["info", "api-removed"]);
    expect(unreportedLabels(["selector-immutable", "api-removed"], found)).toEqual(["not reported: api-removed"]);
  });
});
