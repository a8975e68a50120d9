import { expect, test } from "vitest";
import { checkText } from "../../../src/apps/report/check-text.js";
import { planText } from "../../../src/apps/report/plan-text.js";
import { finishedText } from "../../../src/apps/report/progress-text.js";
import { unpainted } from "../../../src/apps/report/terminal-text.js";

const refs = (count: number) =>
  Array.from({ length: count }, (_, index) => ({
    apiVersion: "v1",
    kind: "Service",
    namespace: "a",
    name: `s${index}`,
  }));
const findingsOf = (count: number, severity: string): any[] =>
  refs(count).map((object) => ({ rule: severity, severity, object, message: "is odd", remedy: "Look." }));
const occurrences = (text: string, part: string) => text.split(part).length - 1;

test.each([
  ["normal", 3, 3],
  ["normal", 40, 1],
  ["verbose", 40, 40],
] as const)("%s output tells %i equal errors %i times", (verbosity, count, times) => {
  const text = checkText(
    { verdict: "block", findings: findingsOf(count, "error"), notChecked: [] },
    unpainted,
    verbosity,
  );
  expect(occurrences(text, "Fix: Look.")).toBe(times);
  expect(text.includes(`The same goes for ${count - 1} more objects: service/s1, `)).toBe(times === 1);
  expect(text).toContain(`Blocked: ${count} errors.`);
});

test("notes fold into a line that names objects, and have no fix", () => {
  const report = { verdict: "pass" as const, findings: findingsOf(9, "info"), notChecked: [] };
  expect(checkText(report, unpainted)).toMatch(/^ {2}\[info\] 9 notes, on service\/s0, .* and 6 more$/m);
  expect(occurrences(checkText(report, unpainted, "verbose"), "\n    Look.")).toBe(9);
});

test("quiet output has the errors and nothing else", () => {
  const findings = [...findingsOf(1, "warning"), ...findingsOf(1, "info")];
  const notChecked = [{ what: "the code", why: "unread" }];
  expect(checkText({ verdict: "warn", findings, notChecked }, unpainted, "quiet")).toBe("");
  const text = checkText(
    { verdict: "block", findings: [...findingsOf(1, "error"), ...findings], notChecked },
    unpainted,
    "quiet",
  );
  expect(text.match(/\[\w+\]|unread/g)).toEqual(["[error]"]);
  expect(finishedText({ outcome: "succeeded", message: "Done." }, unpainted, "quiet")).toBe("");
  expect(finishedText({ outcome: "failed", message: "Failed." }, unpainted, "quiet")).toBe("Failed.");
});

test("objects that share a reason share a line", () => {
  const notVerified = refs(49).map((object) => ({ object, reason: "it reports no conditions" }));
  const finished = { outcome: "succeeded" as const, message: "Done.", notVerified };
  expect(finishedText(finished, unpainted)).toMatch(
    /^Not verified\n {2}service\/s0, .* and 44 more: it reports no conditions\n\nDone\.$/,
  );
  expect(occurrences(finishedText(finished, unpainted, "verbose"), "no conditions")).toBe(49);
});

test.each([
  ["create", 0],
  ["delete", 20],
])("a plan to %s twenty objects gives %i of them a line in its changes", (change, lines) => {
  const report: any = {
    verdict: "pass",
    findings: [],
    notChecked: [],
    operation: "upgrade",
    name: "a",
    version: "1",
    changes: refs(20).map((object) => ({ object, change, fields: [], yielded: [] })),
    steps: refs(20).map((object) => ({ id: object.name, action: change, object, after: [] })),
  };
  const text = planText(report, unpainted);
  expect(text.match(/^ {2}[+-] service\//gm) ?? []).toHaveLength(lines);
  expect(text).toContain(`1. ${change} 20 Service objects`);
  expect(occurrences(planText(report, unpainted, "verbose"), "service/s")).toBe(40);
});
