import { expect, test } from "vitest";
import { deepestCause } from "../../../src/core/health/cause.js";
import type { Evidence } from "../../../src/core/health/health.js";
import { conditions, DELETED, deployment, event, job, pod, verdict, workload } from "./objects.js";

const at = (second: number) => `2025-01-01T00:00:0${second}Z`;
const aPod = (name: string, status: object, metadata = {}) => pod(status, {}, { name, uid: name, ...metadata });
const app = (state: object, more = {}) => ({ containerStatuses: [{ name: "app", state, ...more }] });
const waits = (reason: string, message?: string) => ({ waiting: { reason, message } });
const exit = (exitCode: number, reason?: string) => ({ terminated: { exitCode, reason } });
const born = (second: number) => ({ creationTimestamp: at(second) });
const warning = (reason: string, more = {}) => event(aPod("a", {}), "Warning", reason, more);

const CREATING = app(waits("ContainerCreating"));
const RUNNING = { phase: "Running", ...app({ running: {} }) };
const NO_IMAGE = app(waits("ImagePullBackOff"));
const EVICTED = { phase: "Failed", reason: "Evicted", message: "low on disk", ...app(exit(137)) };

test.for<[status: object, expected: string | undefined, events?: any[]]>([
  [conditions("PodScheduled=False Unschedulable no node fits"), "Unschedulable: no node fits"],
  [app(waits("ErrImagePull", "not found")), "container app is in ErrImagePull: not found"],
  [
    app(waits("CrashLoopBackOff"), { lastState: exit(137, "OOMKilled") }),
    "container app is in CrashLoopBackOff: it exited with code 137 (OOMKilled)",
  ],
  [app({ running: {} }, { lastState: exit(1) }), "container app was restarted: it exited with code 1"],
  [app({ running: {} }, { lastState: exit(1), ready: true }), undefined],
  [
    {
      ...app(waits("PodInitializing")),
      initContainerStatuses: [
        { name: "fetch", state: exit(0) },
        { name: "migrate", state: exit(2) },
      ],
    },
    "container migrate exited with code 2",
  ],
  [EVICTED, "Evicted: low on disk"],
  [RUNNING, "container app runs but is not ready"],
  [RUNNING, "container app runs but is not ready: Unhealthy: got 503", [warning("Unhealthy", { message: "got 503" })]],
  [NO_IMAGE, "container app is in ImagePullBackOff", [warning("Failed")]],
  [CREATING, "FailedMount", [warning("FailedMount")]],
  [CREATING, undefined, [warning("FailedScheduling")]],
  [CREATING, undefined, [event(aPod("a", {}), "Normal", "Pulling"), event(aPod("b", {}), "Warning", "FailedMount")]],
  [CREATING, "Later", [warning("Earlier", { lastTimestamp: at(1) }), warning("Later", { lastTimestamp: at(2) })]],
  [
    CREATING,
    "Repeated",
    [
      warning("Once", { eventTime: at(2) }),
      warning("Repeated", { eventTime: at(1), series: { lastObservedTime: at(3) } }),
    ],
  ],
])("in a pod, %#: $1", ([status, expected, events]) => {
  expect(deepestCause(aPod("a", status), { events })).toBe(expected);
});

test.for<[string, Evidence, string | undefined]>([
  ["nothing", {}, undefined],
  ["its own warning", { events: [event(deployment(), "Warning", "FailedCreate")] }, "FailedCreate"],
  [
    "the newest pod",
    { pods: [aPod("a", RUNNING, born(1)), aPod("b", NO_IMAGE, born(2))] },
    "pod/b: container app is in ImagePullBackOff",
  ],
  [
    "trouble before a mere start",
    { pods: [aPod("a", NO_IMAGE, born(1)), aPod("b", CREATING, born(2))] },
    "pod/a: container app is in ImagePullBackOff",
  ],
  ["no pod that is ready", { pods: [aPod("a", conditions("Ready=True"))], events: [warning("Unhealthy")] }, undefined],
  ["no pod that was replaced", { pods: [aPod("a", EVICTED), aPod("b", CREATING)] }, "pod/b is Pending"],
  [
    "a pod that does not go",
    { pods: [aPod("a", RUNNING, { ...DELETED, finalizers: ["hold"] })] },
    "pod/a: its deletion waits for the finalizer hold",
  ],
])("among a workload's pods: %s", ([, evidence, expected]) => {
  expect(deepestCause(deployment(), evidence)).toBe(expected);
});

test("a failed Job names its last attempt", () => {
  const pods = [1, 2].map((n) => aPod(`try-${n}`, { phase: "Failed", ...app(exit(n)) }, born(n)));
  expect(verdict(job(conditions("Failed=True BackoffLimitExceeded")), { pods })).toBe(
    "failed: BackoffLimitExceeded; pod/try-2: container app exited with code 2",
  );
});

test.for<[string, string, any, boolean]>([
  ["ReplicaSet", "web-5d8f", deployment(), true],
  ["ReplicaSet", "web-admin-5d8f", deployment(), false],
  ["Job", "web-migrate", deployment(), false],
  ["ReplicaSet", `${"w".repeat(248)}-5d8f`, deployment({}, {}, { name: "w".repeat(253) }), true],
  ["StatefulSet", "web", workload("StatefulSet")(), true],
  ["StatefulSet", "db", workload("StatefulSet")(), false],
])("only a workload's own pods are blamed, %#", ([kind, name, object, isOwn]) => {
  const pods = [aPod("a", NO_IMAGE, { ownerReferences: [{ kind, name, controller: true }] })];
  expect(verdict(object, { pods }).includes("pod/a")).toBe(isOwn);
});

test("a reason is one line of bounded length", () => {
  const pods = [aPod("a", app(waits("RunContainerError", "a line\n".repeat(1000))))];
  expect(verdict(deployment(), { pods })).toMatch(/^waiting: (?=.{600}$)0 of 1 ready; pod\/a: .*a line a line.*…$/);
});

test.each([
  ["Error", "(Error)"],
  ["StartError", "(StartError: last words)"],
])("a termination message is shown only if the runtime wrote it: %s", (reason, shown) => {
  const ended = aPod("a", app({ terminated: { exitCode: 1, reason, message: "last words" } }));
  expect(deepestCause(ended, {})).toBe(`container app exited with code 1 ${shown}`);
});
