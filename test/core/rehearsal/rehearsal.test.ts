import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SECRET, SERVICE, VALIDATING_WEBHOOK } from "../../../src/core/k8s/kinds.js";
import type { KubeObject } from "../../../src/core/k8s/object.js";
import { keyOf, refOf } from "../../../src/core/k8s/object.js";
import { differencesIn } from "../../../src/core/rehearsal/changes.js";
import { fitForCopy } from "../../../src/core/rehearsal/copy.js";
import { dataFindings } from "../../../src/core/rehearsal/data.js";
import { relapsesBetween } from "../../../src/core/rehearsal/failures.js";
import { Leadership } from "../../../src/core/rehearsal/leadership.js";
import { operandFindings } from "../../../src/core/rehearsal/operands.js";
import { logScrubber } from "../../../src/core/rehearsal/scrub.js";
import { Access, Candidates, namespacesNamedBy, sampleOf, shapeOf } from "../../../src/core/rehearsal/selection.js";
import { operatorsAmong, roleChangeOf } from "../../../src/core/rehearsal/workloads.js";
import { accountWith, database, deploymentOf, operatorRelease } from "../../rehearsal/support/database.js";
import {
  activityOf,
  changed,
  claim,
  config,
  DATABASE,
  encoded,
  login,
  made,
  orders,
  pod,
  request,
  set,
  snapshotOf,
  templateWith,
} from "./support.js";

function compare(before: any[], after: any[], written: any[] = before, release: any[] = []) {
  const wasWritten = (object: KubeObject) => written.some((each) => keyOf(each) === keyOf(object));
  return differencesIn({
    before: snapshotOf(...before),
    after: snapshotOf(...after),
    wasWritten,
    release: new Set(release.map(keyOf)),
    scrub: (text) => text,
  });
}

describe("operands", () => {
  const withSpec = (spec: object) => changed(set, { spec: { ...set.spec, ...spec } });
  const onDelete = withSpec({ template: templateWith("db:2"), updateStrategy: { type: "OnDelete" } });
  test.each([
    [
      "a new template",
      [withSpec({ template: templateWith("db:2") }), pod],
      [set],
      "it would restart 3 pods: containers[db].image changes from 1 to 2",
    ],
    [
      "another count",
      [withSpec({ replicas: 1 }), pod],
      [set],
      "it would be scaled from 3 to 1 pod: replicas changes from 3 to 1",
    ],
    [
      "a new UID",
      [changed(set, { metadata: { uid: "other" } }), pod],
      [set],
      "it would be deleted and made again, with its 3 pods",
    ],
    ["its deletion", [], [set], "it would be deleted, with its 3 pods"],
    [
      "a pod that the operator deletes",
      [onDelete],
      [set, pod],
      "it would restart 1 pod, which the operator replaces itself: containers[db].image changes from 1 to 2",
    ],
    ["a new template that rolls nothing", [onDelete, pod], [set], undefined],
    ["a label", [changed(set, { metadata: { labels: { a: "b" } } }), pod], [set], undefined],
    ["a status", [changed(set, { status: { replicas: 2 } }), pod], [set], undefined],
    ["an autoscaler's count", [withSpec({ replicas: 1 }), pod], [], undefined],
  ])("%s", (_, after, written, message) => {
    const findings = operandFindings(compare([set, pod], after, written), new Map());
    expect(findings.map((finding) => finding.message)).toEqual(message ? [message] : []);
  });
});

describe("data", () => {
  const rekeyed = (secret: any, data: Record<string, string>) =>
    changed(secret, { data: { ...secret.data, ...encoded(data).data } });
  test.each([
    ["a password", login, rekeyed(login, { password: "new-password" }), "the new version overwrites data.password"],
    [
      "a password in an owned Secret",
      config,
      rekeyed(config, { password: "c" }),
      "the new version overwrites data.password",
    ],
    [
      "a resource's field",
      orders,
      changed(orders, { spec: { replicas: 1 } }),
      "the new version overwrites what was set: replicas changes from 3 to 1",
    ],
    [
      "a deletion that a finalizer holds",
      claim,
      changed(claim, { metadata: { deletionTimestamp: "now" } }),
      "the new version deletes it",
    ],
    ["a new key", login, rekeyed(login, { user: "someone" }), undefined],
    ["generated configuration", config, rekeyed(config, { "db.yaml.gz": "c" }), undefined],
    ["a default", orders, changed(orders, { spec: { replicas: 3, tls: true } }), undefined],
    ["a larger PVC", claim, changed(claim, { spec: { resources: { requests: { storage: "2Gi" } } } }), undefined],
  ])("%s", (_, before, after, message) => {
    expect(dataFindings(compare([before], [after]), []).map((finding) => finding.message)).toEqual(
      message ? [message] : [],
    );
  });

  test("a value that the old version also makes anew at each start is no loss", () => {
    const differences = compare([login], [rekeyed(login, { password: "new-password" })]);
    expect(dataFindings(differences, differences)).toEqual([]);
  });

  test("a PVC that goes with its owner is lost, unless the upgrade itself prunes that", () => {
    expect(dataFindings(compare([set, claim], [], [set]), [])).toMatchObject([{ object: { name: "data" } }]);
    expect(dataFindings(compare([set, claim], [], [], [set]), [])).toEqual([]);
  });
});

test.each([
  ["Unsupported", "", [false]],
  ["Failed", "dial tcp 10.0.0.1:5432: connect: network is unreachable", [true]],
  ["RollingOut", "", [true]],
  ["Unsupported", "upgrading from storage format 1 is not supported", [false]],
  ["UpgradingNotSupported", "", [false]],
])("a condition that turns to %s is the copy's doing or not", (reason, message, expected) => {
  const withReady = (ready: object) => snapshotOf({ ...orders, status: { conditions: [{ type: "Ready", ...ready }] } });
  const [well, ill] = [withReady({ status: "True" }), withReady({ status: "False", reason, message })];
  expect(relapsesBetween(well, ill, () => true).map(({ isCopysDoing }) => isCopysDoing)).toEqual(expected);
  expect(relapsesBetween(ill, ill, () => true)).toEqual([]);
});

test.each([
  [
    { phase: "Running" },
    { phase: "Failed", message: "too old" },
    "status.phase turns from Running to Failed (too old)",
  ],
  [
    { clusterStatus: "Running" },
    { clusterStatus: "SyncFailed" },
    "status.clusterStatus turns from Running to SyncFailed",
  ],
  [{}, { state: "error" }, "status.state turns to error"],
  [{ phase: "Running" }, { phase: "Ready" }, undefined],
  [{ phase: "Running" }, { phase: "Failing over" }, undefined],
  [{ phase: "Running" }, { phase: "NoError", lastJob: "Failed" }, undefined],
  [{ phase: "Failed" }, { phase: "Error" }, undefined],
])("a status that goes from %j to %j", (before, after, reason) => {
  const [old, now] = [snapshotOf({ ...orders, status: before }), snapshotOf({ ...orders, status: after })];
  expect(relapsesBetween(old, now, () => true)).toMatchObject(reason ? [{ reason, isCopysDoing: false }] : []);
});

test("only what a status newly cannot reach makes its failure the copy's doing", () => {
  const updates = "lookup updates.example.org: no such host";
  const isCopysDoing = (before: object) =>
    relapsesBetween(
      snapshotOf({ ...orders, status: before }),
      snapshotOf({ ...orders, status: { phase: "Failed", updates } }),
      () => true,
    )[0]?.isCopysDoing;
  expect([isCopysDoing({}), isCopysDoing({ updates })]).toEqual([true, false]);
});

describe("requests", () => {
  test("a denial is the authorizer's, or a review's, and not admission's", () => {
    const review = (allowed: boolean) => ({
      responseObject: {
        kind: "SelfSubjectAccessReview",
        spec: { resourceAttributes: { verb: "list", resource: "nodes" } },
        status: { allowed },
      },
    });
    const forbidden = { annotations: { "authorization.k8s.io/decision": "forbid" } };
    expect(request(1, "get", "pods", 403, forbidden).denied).toEqual({
      permission: { verb: "get", group: "", resource: "pods" },
      namespace: "shop",
    });
    expect(request(1, "create", "x", 201, review(false)).denied).toEqual({
      permission: { verb: "list", group: "", resource: "nodes" },
    });
    expect([request(1, "create", "x", 201, review(true)).denied, request(1, "create", "pods", 403).denied]).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("polling is not activity", () => {
    expect(activityOf(request(1, "get", "pods"), request(9, "get", "pods")).lastNewAt).toBe(1000);
  });

  test("a refusal stands until the write succeeds or its own pod restarts", () => {
    const refused = request(1, "update", "pods", 422);
    expect(activityOf(refused, request(2, "create", "pods", 201)).refusalsAt(9000)).toEqual([]);
    expect(activityOf(request(1, "update", "pods", 409)).refusalsAt(9000)).toEqual([]);
    const activity = activityOf(refused);
    activity.forget(["db/webhook"]);
    expect(activity.refusalsAt(9000)).toHaveLength(1);
    activity.forget(["db/a"]);
    expect(activity.refusalsAt(9000)).toEqual([]);
  });

  test.each([
    ["leases", 1, 1],
    ["configmaps", 3, 1],
    ["configmaps", 1, 0],
  ])("a pod that reads %s which a dead pod wrote %i times waits for %i lock", (resource, renewals, locks) => {
    const leadership = new Leadership();
    for (let second = 0; second < renewals; second++)
      leadership.note(request(second, "update", resource, 200, { from: "old" }));
    leadership.note(request(5, "get", resource, 200, { from: "new" }));
    expect([leadership.awaited(({ pod }) => pod === "db/new").length, leadership.awaited(() => true).length]).toEqual([
      locks,
      0,
    ]);
  });
});

test("no printed form of a Secret's value survives in a log", () => {
  const forms = (text: string) => {
    const bytes = Buffer.from(text);
    return [text, bytes.toString("base64"), bytes.toString("hex"), encodeURIComponent(text), `[${bytes.join(" ")}]`];
  };
  fc.assert(
    fc.property(fc.stringMatching(/^[A-Z][a-zA-Z\d/+@]{3,30}$/), (value) => {
      const scrub = logScrubber([
        made(SECRET, "login", encoded({ value, pem: `-----BEGIN-----\n${value.repeat(4)}\n-----END-----` })),
      ]);
      for (const form of [...forms(value), value.repeat(4)])
        expect(scrub(`got ${form}, and gave up`)).toBe("got (hidden), and gave up");
    }),
    { seed: 1 },
  );
});

test.each([
  ['{"user":"admin","pass":"Zx9qLm42TtRw"}', "{admin Zx9qLm42TtRw}", "{admin (hidden)}"],
  ["db:\n  level: error\n  pass: open sesame now\n", "error with open sesame now", "error with (hidden)"],
  ["hosts:\n- Zx9qLm42\n- 'Qq77 two'", "Zx9qLm42 and Qq77 two", "(hidden) and (hidden)"],
  ["host=pg port=5432 sslkey=hunter tls=true", "5432 true hunter", "5432 true (hidden)"],
  [`{"auths":{"r":{"auth":"${btoa("bot:Zx9qLm42")}"}}}`, "got Zx9qLm42", "got (hidden)"],
  ["Zx9qLm42", `map[Auth:[${btoa("dbadmin:Zx9qLm42")}]]`, "map[Auth:[(hidden)]]"],
  ["Zx9qLm42T", `sent ${btoa("ab:Zx9qLm42T")} twice`, "sent (hidden) twice"],
  ["Zx9qLm42", `ReconcileStatefulSet ${btoa("nothing secret")}`, `ReconcileStatefulSet ${btoa("nothing secret")}`],
])("a part of the value %j is hidden, and a common word is not", (value, line, shown) => {
  expect(logScrubber([made(SECRET, "login", encoded({ value }))])(line)).toBe(shown);
});

test.each([
  [["list", "get"], "none"],
  [["get", "list", "watch"], "widens"],
  [["get", "watch"], "narrows"],
])("a role that goes from get and list to %j: %s", (verbs, change) => {
  const roles = (given: string[]) => accountWith("a", "db", [{ apiGroups: [""], resources: ["pods"], verbs: given }]);
  const manifests = roles(verbs).map((object) => ({ object, origin: { file: "a.yaml", line: 1 } }));
  expect(roleChangeOf(roles(["get", "list"]), { manifests })).toBe(change);
});

describe("what is copied", () => {
  const release = operatorRelease("1");
  const operator = release.at(-1);

  test("only an operator's and a webhook's pods have to run", () => {
    const [dashboard, gate] = ["dashboard", "gate"].map((name) => deploymentOf(name, "db", {}));
    const service = made(SERVICE, "gate", { metadata: { namespace: "db" }, spec: { selector: { app: "gate" } } });
    const webhook = {
      ...VALIDATING_WEBHOOK,
      metadata: { name: "gate" },
      webhooks: [{ clientConfig: { service: { namespace: "db", name: "gate" } } }],
    };
    const all = [...release, ...accountWith("dashboard", "db", []), dashboard, gate, service, webhook];
    expect(operatorsAmong(all)).toEqual([operator, gate]);
    expect(fitForCopy([service, webhook], [gate]).objects).toHaveLength(2);
    expect(fitForCopy([service, webhook], [operator])).toMatchObject({
      objects: [service],
      notChecked: [{ what: expect.stringContaining("gate") }],
    });
  });

  test("a Secret must be readable or mounted, and no token or installer's record is copied", () => {
    const mounting = deploymentOf("db-operator", "db", {
      volumes: [{ name: "tls", secret: { secretName: "tls", optional: true } }],
    });
    const access = new Access([mounting], [release]);
    expect(["login", "tls", "other"].map((name) => access.maySee({ ...SECRET, namespace: "db", name }))).toEqual([
      true,
      true,
      false,
    ]);
    const types = ["Opaque", "kubernetes.io/service-account-token", "helm.sh/release.v1", "pawl.dev/ledger"];
    expect(
      fitForCopy(
        types.map((type) => made(SECRET, type, { type })),
        [],
      ).objects.map(({ type }) => type),
    ).toEqual(["Opaque"]);
  });

  test("a resource's operands are looked for in the namespaces that it names", () => {
    const spec = { target: "shop", secret: "login", backup: { namespace: "vault" } };
    const global = made(DATABASE, "orders", { spec, metadata: { namespace: undefined } });
    expect([namespacesNamedBy(global, new Set(["shop", "other"])), namespacesNamedBy(global)]).toEqual([
      ["shop"],
      ["vault"],
    ]);
    const candidates = new Candidates(new Set(["shop", "other"]));
    for (const namespace of ["shop", "other"]) {
      candidates.add(made(set, "labelled", { metadata: { namespace, labels: { database: "orders" } } }), true);
      candidates.add(made(SECRET, "login", { metadata: { namespace } }), false);
    }
    expect(candidates.relatedTo(global, true).map(({ namespace, name }) => `${namespace}/${name}`)).toEqual([
      "shop/labelled",
      "shop/login",
    ]);
  });

  test("an operator that a RoleBinding confines lists nothing elsewhere", () => {
    const confined = release.map((object) =>
      object.kind === "ClusterRoleBinding"
        ? { ...object, kind: "RoleBinding", metadata: { name: "a", namespace: "db" } }
        : object,
    );
    const mayList = (objects: KubeObject[]) =>
      new Access([operator!], [objects]).mayListBeyond({ ...DATABASE, plural: "databases" }, ["db"]);
    expect([mayList(release), mayList(confined)]).toEqual([true, false]);
  });

  test("an object does not name an owner that is absent", () => {
    expect(fitForCopy([set, pod], []).objects.map(({ metadata }) => metadata.ownerReferences?.length)).toEqual([0, 1]);
  });

  test("a sample has every kind and every shape", () => {
    const rare = [database("rare", 1, { tls: true }), { ...database("backup", 1), kind: "Backup" }];
    const all = [...Array.from({ length: 50 }, (_, index) => database(`db-${index}`, index)), ...rare];
    const sample = sampleOf(
      all.map((object) => ({ ref: refOf(object), shape: shapeOf(object) })),
      4,
    );
    expect(sample.map(({ ref }) => ref.name)).toEqual(["db-0", "backup", "rare", "db-1"]);
  });
});
