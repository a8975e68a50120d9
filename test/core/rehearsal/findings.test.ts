import { describe, expect, test } from "vitest";
import { ApiCatalog } from "../../../src/core/k8s/api-catalog.js";
import { NAMESPACE, POD } from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import { unlikeControl } from "../../../src/core/rehearsal/activity.js";
import type { Trial } from "../../../src/core/rehearsal/findings.js";
import { judge } from "../../../src/core/rehearsal/findings.js";
import { ErrorTally } from "../../../src/core/rehearsal/logs.js";
import type { PodRequest } from "../../../src/core/rehearsal/requests.js";
import { accountWith, deploymentOf } from "../../rehearsal/support/database.js";
import { activityOf, request, snapshotOf } from "./support.js";

const operator = deploymentOf("operator", "db", {});
const workload = refOf(operator);
const END = 20;
const [RETRIES, BURST] = [
  [1, 2, 4, 8, 16],
  [1, 1, 1, 2],
];

function judged(control: Partial<Trial>, upgrade: Partial<Trial>, release: object = {}) {
  const trialOf = (given: Partial<Trial>): Trial => ({
    activity: activityOf(),
    snapshot: snapshotOf({ ...NAMESPACE, metadata: { name: "shop" } }),
    endedAt: END * 1000,
    differences: [],
    rewrites: [],
    relapses: [],
    failures: [],
    lastWrites: [],
    endlessWrites: [],
    deadlocks: [],
    vetoes: [],
    runs: [],
    errors: [],
    ...given,
  });
  const { findings, reason } = judge({
    control: trialOf(control),
    upgrade: trialOf(upgrade),
    release: { kind: "manifests", version: "2", manifests: [], notes: [], ...release } as any,
    running: [operator],
    originals: new Map(),
    apis: new ApiCatalog([{ ...POD, plural: "pods", namespaced: true, verbs: [] }]),
    scrub: (text) => text,
  });
  const briefs = findings.map(({ severity, rule }) => `${severity} ${rule}`);
  return { findings, briefs: reason ? [...briefs, "inconclusive"] : briefs };
}

const asking = (requests: PodRequest[]) => ({ activity: activityOf(...requests) });
const on = (resource: string, name: string, namespace = "shop") => ({ objectRef: { resource, name, namespace } });

describe("logs", () => {
  const logging = (line: string, seconds = RETRIES) => {
    const [tally, run] = [new ErrorTally(), { container: "a", startedAt: 0, isReady: true, log: "", loggedLength: 0 }];
    for (const second of seconds) {
      run.log += `${line.replace("TIME", `00:00:${second}`)}\n`;
      run.loggedLength = run.log.length;
      tally.note(run, workload, second * 1000);
    }
    return { runs: [run], errors: tally.errorsOf([run]) };
  };
  const failing = (error: string) => `{"level":"error","ts":"TIME","msg":"Reconciler error","error":"${error}"}`;
  const panic = 'E0102 TIME 1 runtime.go:79] Observed a panic: "invalid memory address"';
  const [ERROR, WARNING] = [["error operator-crashed"], ["warning operator-crashed"]];

  test.each([
    ["a recovered panic", {}, logging(panic, [1]), ERROR],
    ["a reconcile that keeps failing", {}, logging(failing("no such kind")), ERROR],
    ["another error than the control's", logging(failing("bucket is full")), logging(failing("no such kind")), ERROR],
    ["an error that may be beside its work", {}, logging("TIME ERROR cannot export metrics"), WARNING],
    ["a panic of both", logging(panic, [1]), logging(panic), []],
    [
      "an error of both, in another format",
      logging("TIME WARN bucket is full"),
      logging(failing("bucket is full")),
      [],
    ],
    ["errors while it starts", {}, logging(failing("the object has been modified"), BURST), []],
    ["a line that only speaks of errors", {}, logging('level=info msg="reconciled with no ERROR, panic: false"'), []],
    ["no network", {}, logging(failing("connection refused")), ["inconclusive"]],
  ])("%s", (_, control, upgrade, briefs) => {
    expect(judged(control, upgrade).briefs).toEqual(briefs);
  });

  test.each([
    ["WARN update check: no such host\nFATAL unknown flag --metrics-addr", ERROR],
    ["ERROR update check: no such host\nunknown flag --metrics-addr", ERROR],
    ["ERROR bad setting\nWARN cannot flush traces: connection refused", ERROR],
    ["ERROR dial tcp: connection refused\nINFO stopping workers\nFATAL exiting", ["inconclusive"]],
    ["Error: fetch failed\n    at main\n  code: 'ENOTFOUND'\n}\n\nNode.js v22.1.0", ["inconclusive"]],
    ["panic: dial tcp: no such host\n\ngoroutine 1 [running]:\nmain.main()\n\tmain.go:9", ["inconclusive"]],
  ])("a crash is judged by its fatal line: %j", (log, briefs) => {
    const run = { container: "a", startedAt: 0, isReady: false, log, exit: { status: 2, at: 1, wasStopped: false } };
    const failures = [{ workload, what: "it exited", log, hasRecovered: false }];
    expect(judged({}, { failures, runs: [run, run, run] }).briefs).toEqual(briefs);
  });
});

describe("writes that fail", () => {
  const tries = (verb: string, code: number, seconds = RETRIES, more = {}) =>
    seconds.map((second) => request(second, verb, "pods", code, more));
  const refused = (message: string, ...fields: string[]) =>
    tries("update", 422, [1], {
      responseStatus: { code: 422, message, details: { causes: fields.map((field) => ({ field })) } },
    });
  const works = request(1, "update", "pods", 200, on("pods", "other"));
  const REFUSED = ["error operand-refused"];

  test.each([
    ["a create that keeps getting 404", [], tries("create", 404), REFUSED],
    ["an apply that keeps getting 409", [], tries("patch", 409), REFUSED],
    ["a create that keeps getting 409", [], tries("create", 409), REFUSED],
    ["one that it gives up", [], tries("create", 404, BURST), []],
    ["conflicts among successes", [], [request(0, "update", "pods"), ...tries("update", 409)], []],
    ["a create of what it then reads", [], [...tries("create", 409), request(17, "get", "pods")], []],
    ["a delete of what is absent", [], tries("delete", 404), []],
    ["what the control got too", tries("create", 404, [1]), tries("create", 404), []],
    ["another field than in the control", [works, ...refused("", "a")], refused("", "a", "b"), REFUSED],
    ["another message than in the control", [works, ...refused("too large")], refused("not signed"), REFUSED],
    ["another number than in the control", [works, ...refused("3 used")], refused("4 used"), []],
    ["a control with no write that succeeds", refused("too large"), refused("too large"), ["inconclusive"]],
    [
      "a control that lacks a namespace",
      [works, ...tries("patch", 404, [1], on("pods", "a", "annex"))],
      [],
      ["inconclusive"],
    ],
    ["a new version that lacks one", [], tries("patch", 404, RETRIES, on("pods", "a", "annex")), ["inconclusive"]],
  ])("%s", (_, control, upgrade, briefs) => {
    expect(judged(asking(control), asking(upgrade)).briefs).toEqual(briefs);
  });
});

describe("denials", () => {
  const annotations = { "authorization.k8s.io/decision": "forbid" };
  const denied = (name: string, resource = "secrets", from = "a", namespace = "shop") =>
    request(1, "get", resource, 403, { ...on(resource, name, namespace), annotations, from });
  const allowed = (name: string) => request(2, "get", "secrets", 200, on("secrets", name));

  test.each([
    [
      "another name",
      [denied("optional"), allowed("login")],
      [denied("optional"), denied("login")],
      "get secrets named login in shop",
    ],
    ["what the control got in the end", [denied("login"), allowed("login")], [denied("login")], "get secrets in shop"],
    ["many names", [], ["a", "b", "c", "d"].map((name) => denied(`${name}-login`)), "get secrets in shop"],
    ["the same name", [denied("optional")], [denied("optional")], undefined],
    ["each version's own pod", [denied("op-1", "pods", "op-1")], [denied("op-2", "pods", "op-2")], undefined],
  ])("%s", (_, control, upgrade, grants) => {
    const messages = judged(asking(control), asking(upgrade)).findings.map(({ message }) => message);
    expect(messages).toEqual(grants ? [`the operator was denied: ${grants}`] : []);
  });

  test.each([
    ["csv.yaml", "db", "the permissions of operator in the CSV db.v2"],
    ["csv.yaml", "", "the clusterPermissions of operator in the CSV db.v2"],
    ["role.yaml", "", "clusterrole/operator"],
  ])("a bundle's role from %s, for the namespace %j, is %s", (file, namespace, role) => {
    const manifests = accountWith("operator", "db", []).map((object) => ({ object, origin: { file } }));
    const release = { manifests, bundle: { csvName: "db.v2", origin: { file: "csv.yaml" } } };
    const [finding] = judged({}, asking([denied("login", "secrets", "a", namespace)]), release).findings;
    expect(finding?.remedy).toContain(`Add this rule to ${role}:`);
  });
});

test("only deletecollection stands for a change to every object of a collection", () => {
  const { target } = request(1, "get", "pods");
  const hasWritten = (verb: string) => activityOf(request(1, verb, "pods", 200, on("pods", ""))).hasWritten(target);
  expect([hasWritten("create"), hasWritten("deletecollection")]).toEqual([false, true]);
});

test.each([
  ["the same rate under another name", [["configmaps", "new", 2]], []],
  ["a far higher rate", [["configmaps", "new", 0.1]], ["new"]],
  ["another kind", [["secrets", "new", 2]], ["new"]],
  [
    "one object more",
    [
      ["configmaps", "old", 2],
      ["configmaps", "new", 2],
    ],
    ["new"],
  ],
] as const)("writes that do not stop, with %s", (_, objects, names) => {
  const writesOf = (all: readonly (readonly [string, string, number])[]) =>
    activityOf(
      ...all.flatMap(([resource, name, gap]) =>
        [1, 2, 3].map((turn) => request(turn * gap, "update", resource, 200, on(resource, name))),
      ),
    ).writesSince(0);
  const unlike = unlikeControl(writesOf(objects), writesOf([["configmaps", "old", 2]]));
  expect(unlike.map((each) => each.request.target.name)).toEqual(names);
});
