import fc from "fast-check";
import { expect, test } from "vitest";
import { planText } from "../../../src/apps/report/plan-text.js";
import { finishedText, progressBlock, progressLine } from "../../../src/apps/report/progress-text.js";
import { historyTable, statusTable, statusText } from "../../../src/apps/report/status-text.js";
import { unpainted } from "../../../src/apps/report/terminal-text.js";
import { changesOf } from "../../../src/core/plan/diff.js";
import { reportedSteps } from "../../../src/core/plan/step-graph.js";
import type { Progress, ReleaseStatus } from "../../../src/core/release/events.js";
import type { PlanReport } from "../../../src/core/release/reports/plan-report.js";
import { configMap, deployment } from "../../engine/operations/apply/objects.js";
import { ID, planned } from "./planning.js";
import { SEEDED } from "./releases.js";

const waitOn = (name: string, reason = "1 of 2 ready") => ({
  object: { apiVersion: "apps/v1", kind: "Deployment", namespace: "shop", name },
  reason,
});
const PROGRESS: Progress = {
  operation: "upgrade",
  version: "2.19.1",
  revision: 2,
  done: 640,
  total: 664,
  percent: 96,
  waitingOn: [waitOn("web")],
};
const STATUS: ReleaseStatus = { ...PROGRESS, ...ID, state: "running", startedAt: "2025-03-04T05:06:07.890Z" };
const LINE = "Working towards 2.19.1: 640 of 664 done (96% complete)";

function reportOf(older: any[], newer: any[]): PlanReport {
  const { plan, release, facts } = planned(older, newer);
  const checks = { verdict: "pass" as const, findings: [], notChecked: [] };
  return {
    ...ID,
    ...checks,
    operation: "upgrade",
    version: "2",
    resumes: false,
    kept: [],
    steps: reportedSteps(plan, new Set()),
    changes: changesOf(plan, release, facts),
  };
}

test.for<[Partial<Progress>, string]>([
  [{}, `${LINE}, waiting on deployment/web: 1 of 2 ready`],
  [{ waitingOn: [] }, LINE],
  [{ waitingOn: [waitOn("a", "two\nlines"), waitOn("b")] }, `${LINE}, waiting on deployment/a: two lines (and 1 more)`],
])("the line for people, with %j", ([change, line]) => {
  expect(progressLine({ ...PROGRESS, ...change })).toBe(line);
});

test("the bar is full only when all is done, and fits the terminal", () => {
  fc.assert(
    fc.property(
      fc.integer({ min: 2, max: 5000 }),
      fc.nat(2),
      fc.integer({ min: 12, max: 200 }),
      (total, left, columns) => {
        const bar = progressBlock({ ...PROGRESS, done: total - left, total }, columns, unpainted).split("\n")[1]!;
        expect(bar.includes("░")).toBe(left > 0);
        expect(bar.length).toBeLessThan(columns);
      },
    ),
    SEEDED,
  );
});

test("the bar names five waits and counts the rest", () => {
  const waitingOn = Array.from({ length: 8 }, (_, index) => waitOn(`w${index}`));
  expect(
    progressBlock({ ...PROGRESS, waitingOn }, 80, unpainted)
      .split("\n")
      .slice(-2),
  ).toEqual(["  waiting on deployment/w4: 1 of 2 ready", "  and on 3 more"]);
});

test("a status names all that is stuck, and what to do", () => {
  const failed = { ...STATUS, state: "failed" as const, message: "Timed out", waitingOn: [waitOn("a"), waitOn("b")] };
  expect(statusText(failed, unpainted)).toBe(`Release:   demo in shop
Version:   2.19.1
Revision:  2 (upgrade, started 2025-03-04T05:06:07Z)
State:     failed
Progress:  640 of 664 done (96% complete)

Not done
  deployment/a in shop: 1 of 2 ready
  deployment/b in shop: 1 of 2 ready

Timed out
Run the same command again to resume.`);
});

test("a plan shows its changes, its steps in order, and a summary", () => {
  const report = reportOf(
    [configMap("same"), configMap("dropped"), deployment()],
    [configMap("same"), configMap("new"), deployment("web", { tag: "2" })],
  );
  expect(planText(report, unpainted)).toBe(`Changes
  + configmap/new in shop
  ~ deployment/web in shop
    spec.template.spec.containers[app].image
      - registry.test/app:1.0.0
      + registry.test/app:2
  - configmap/dropped in shop

Steps
   1. create configmap/new in shop
   2. update deployment/web in shop
   3. delete configmap/dropped in shop
   4. verify everything

Plan: upgrade demo to 2, in 5 steps: 1 to create, 1 to update, 1 to delete and 1 unchanged.
Passed: no findings.`);
});

test("no text passes a control code on", () => {
  const noise = fc.string({
    unit: fc.constantFrom("\u001b", "\u009b", "\r", "\b", "\u007f", "\u202e", "\n", "a"),
    minLength: 1,
  });
  fc.assert(
    fc.property(noise, (text) => {
      const waits = [waitOn(text, text), { ...waitOn(text, text), log: text }];
      const status = { ...STATUS, version: text, message: text, waitingOn: waits, kept: waits, notVerified: waits };
      const texts = [
        progressLine(status),
        progressBlock(status, 80, unpainted),
        finishedText({ ...status, outcome: "failed", failures: waits }, unpainted),
        statusText({ ...status, state: "failed" }, unpainted),
        statusTable([status]),
        historyTable([status]),
        planText({ ...reportOf([configMap(text)], [configMap(text, { [text]: text })]), version: text }, unpainted),
      ];
      expect(texts.join("\n")).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
    }),
    SEEDED,
  );
});
