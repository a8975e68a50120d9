import fc from "fast-check";
import { expect, test } from "vitest";
import { peakOf } from "../../../src/core/checks/pods/quota.js";
import { isCountedBy } from "../../../src/core/checks/pods/usage.js";
import { plain } from "./kilns.js";

/** Stops old pods as early as availability allows, and starts a new one wherever it fits. */
function finishes(room: number, replicas: number, unavailable: number, size: number, old: number[]): boolean {
  const running = [...old];
  for (let ready = 0; ready < replicas; ready++) {
    while (running.length > 0 && running.length + ready > replicas - unavailable) running.pop();
    if (running.reduce((sum, each) => sum + each, (ready + 1) * size) > room) return false;
  }
  return true;
}

test("the peak is the least room in which a rolling update finishes", () => {
  const upTo = (min: number) => fc.integer({ min, max: 8 });
  const property = fc.property(
    upTo(1),
    upTo(0),
    upTo(1),
    upTo(0),
    upTo(0),
    (replicas, unavailable, size, count, oldSize) => {
      const old = Array.from({ length: count }, () => oldSize);
      const peak = peakOf(replicas, unavailable, size, old);
      expect([peak - 1, peak].map((room) => finishes(room, replicas, unavailable, size, old))).toEqual([false, true]);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

const priority = (operator: string, ...values: string[]) => ({
  scopeSelector: { matchExpressions: [{ scopeName: "PriorityClass", operator, values }] },
});

test.each([
  [{}, {}, true],
  [{ scopes: ["Terminating"] }, {}, false],
  [{ scopes: ["NotTerminating", "BestEffort"] }, {}, true],
  [{ scopes: ["NotBestEffort"] }, { containers: [{ resources: { limits: { cpu: 1 } } }] }, true],
  [priority("In", "high"), { priorityClassName: "high" }, true],
  [priority("In", "high"), {}, false],
  [priority("NotIn", "high"), { priorityClassName: "high" }, false],
  [priority("NotIn", "high"), {}, undefined],
  [priority("Exists"), { priorityClassName: "low" }, true],
  [{ scopes: ["CrossNamespacePodAffinity"] }, { affinity: {} }, undefined],
])("a quota with %j counts a pod with %j: %s", (quota, pod, expected) => {
  expect(isCountedBy(plain("v1", "ResourceQuota", { spec: quota }), plain("v1", "Pod", { spec: pod }))).toBe(expected);
});
