import { describe, expect, test } from "vitest";
import {
  ago,
  briefs,
  DEPLOYMENT,
  examine,
  gapsOf,
  made,
  NOW,
  ownedBy,
  pod,
  refusal,
  replicaSet,
  textOf,
  WAITING,
} from "./objects.js";

/** A name, the dump's objects, the findings, what their text holds, and pods' logs. */
type Case = [string, object[], string[], (string | RegExp)?, Record<string, string>?];

function table(cases: Case[]): void {
  test.each(cases.map(([name, ...rest]) => [name, rest] as const))("%s", async (_, [objects, expected, text, logs]) => {
    const result = await examine(objects, logs);
    expect(briefs(result)).toEqual(expected);
    if (text) expect(textOf(result)).toMatch(text);
    for (const { commands } of result.findings) expect(commands).not.toEqual([]);
  });
}

const GLOBAL = { namespace: undefined };
const condition = (type: string, message = "", status = "True") => ({ type, status, message });
const event = (about: any, reason: string, message: string, seconds = 10) =>
  made("v1", "Event", reason, {
    type: "Warning",
    reason,
    message,
    lastTimestamp: ago(seconds),
    involvedObject: { ...about.metadata, kind: about.kind },
  });

describe("permissions", () => {
  const RBAC = "rbac.authorization.k8s.io/v1";
  const roles = (verbs: string[], more = {}) => [
    made(RBAC, "Role", "kiln", { rules: [{ apiGroups: ["batch"], resources: ["jobs"], verbs, ...more }] }),
    made(RBAC, "RoleBinding", "kiln", {
      roleRef: { kind: "Role", name: "kiln" },
      subjects: [{ kind: "ServiceAccount", name: "kiln" }],
    }),
    made(RBAC, "ClusterRoleBinding", "other", { metadata: GLOBAL }),
  ];
  const twice = { a: `${refusal()}\n${refusal()}` };
  const ceased = { a: `${ago(9000)} ${refusal()}\n${ago(8999)} ${refusal()}\n${ago(5)} reconciled` };
  const kiln = made("kilns.test/v1", "Kiln", "big", { status: { conditions: [condition("Failure", refusal())] } });
  const crd = made("apiextensions.k8s.io/v1", "CustomResourceDefinition", "kilns.kilns.test", {
    metadata: GLOBAL,
    spec: { group: "kilns.test", names: { kind: "Kiln", plural: "kilns" } },
  });
  const unowned = JSON.stringify({
    controllerGroup: "kilns.test",
    controllerKind: "Kiln",
    error: "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on",
  });
  const MISSING = ["error permission-missing kiln"];
  table([
    ["confirmed by the roles", [pod("a"), ...roles(["list"])], MISSING, "roles in the dump confirm", twice],
    ["with no roles to ask", [pod("a")], MISSING, "may have been granted since", twice],
    ["mended", [pod("a"), ...roles(["get"])], [], "", twice],
    ["fixed for that name", [pod("a"), ...roles(["get"], { resourceNames: ["migrate"] })], [], "", twice],
    ["long ago, with no roles to ask", [pod("a")], [], "", ceased],
    ["once, in a ready pod", [pod("a"), ...roles([])], ["warning permission-missing kiln"], "", { a: refusal() }],
    ["another account's", [pod("a")], [], "", { a: refusal({ user: "system:serviceaccount:shop:other" }) }],
    ["in a condition", [kiln], MISSING, "condition Failure of kiln/big"],
    ["in an event", [event(kiln, "Failed", refusal())], MISSING, "an event of kiln/big"],
    [
      "of an owner's finalizers",
      [pod("a"), crd, made("kilns.test/v1", "Kiln", "big")],
      MISSING,
      "--resource=kilns.kilns.test/finalizers",
      { a: `${unowned}\n${unowned}` },
    ],
  ]);
});

describe("handover", () => {
  const old = pod("old");
  const rollout = (age: number, more = {}) => [
    DEPLOYMENT,
    replicaSet(1),
    replicaSet(2),
    old,
    pod("new", { revision: 2, ready: false, age, ...more }),
  ];
  const lockOf = (holder: object) => made("v1", "ConfigMap", "kiln-lock", { metadata: ownedBy(holder) });
  const lease = made("coordination.k8s.io/v1", "Lease", "kiln", { spec: { holderIdentity: "old_1f" } });
  const evicted = pod("old", { ready: false, status: { phase: "Failed", reason: "Evicted" } });
  const DEADLOCK = ["error handover-deadlock kiln"];
  table([
    [
      "a lock for life",
      [...rollout(60), lockOf(old)],
      DEADLOCK,
      /pod\/old holds the lock configmap\/kiln-lock[^]*scale replicaset\/kiln-r1 --replicas=0/,
    ],
    ["a rollout that has just begun", [...rollout(5), lockOf(old)], []],
    ["a slow start beside a Lease", [...rollout(120), lease], []],
    [
      "a Lease that the new pod asks for",
      [...rollout(120), lease],
      DEADLOCK,
      "waiting to be leader",
      { new: "attempting to acquire leader lease shop/kiln..." },
    ],
    ["a Lease, for long", [...rollout(900), lease], DEADLOCK],
    ["no lock", rollout(900), ["error pod-stuck kiln"], "does not become ready"],
    ["a ready standby", [old, pod("b"), lease], [], "", { b: WAITING.repeat(9) }],
    ["an unready standby", [old, pod("b", { ready: false }), lockOf(old)], [], "", { b: WAITING.repeat(9) }],
    ["an evicted holder", [evicted, pod("b"), lockOf(evicted)], DEADLOCK, "kubectl delete pod/old -n shop"],
    ["an evicted pod that holds nothing", [evicted, pod("b")], []],
  ]);
});

describe("pods", () => {
  const exit = (reason: string, ended: number, lasted = 60) => ({
    terminated: {
      reason,
      exitCode: reason === "OOMKilled" ? 137 : 1,
      finishedAt: ago(ended),
      startedAt: ago(ended + lasted),
    },
  });
  const waiting = (reason: string, more = {}) => ({
    ready: false,
    container: { state: { waiting: { reason } }, ...more },
  });
  const looping = (reason: string) => waiting("CrashLoopBackOff", { restartCount: 4, lastState: exit(reason, 20) });
  const restarted = (restartCount: number, lastState: object) => [pod("a", { container: { restartCount, lastState } })];
  const limited = { containers: [{ name: "manager", resources: { limits: { memory: "128Mi" } } }] };
  const annotations = {
    "deployment.kubernetes.io/revision": "2",
    "meta.helm.sh/release-name": "pots",
    "meta.helm.sh/release-namespace": "shop",
  };
  const set = made("apps/v1", "StatefulSet", "db", { spec: { replicas: 1 } });
  table([
    [
      "replicas in a crash loop",
      [pod("a", looping("Error")), pod("b", looping("Error"))],
      ["error crash-loop kiln"],
      /1 more pod[^]*does not serve Kiln in kilns.test\/v2/,
      { a: 'no matches for kind "Kiln" in version "kilns.test/v2"' },
    ],
    [
      "a crash loop after Helm's upgrade",
      [pod("a", looping("Error")), made("apps/v1", "Deployment", "kiln", { metadata: { annotations } })],
      ["error crash-loop kiln"],
      "helm rollback pots -n shop",
    ],
    ["up between two crashes", restarted(5, exit("Error", 30)), ["warning crash-loop kiln"], "--previous"],
    ["crashes at the start that have ended", restarted(3, exit("Error", 120, 2)), []],
    ["one crash", restarted(1, exit("Error", 5)), []],
    ["a node's restart", restarted(9, exit("Unknown", 5)), []],
    [
      "killed at its limit",
      [pod("a", { ...looping("OOMKilled"), spec: limited })],
      ["error memory-kill kiln"],
      "--limits=memory=256Mi",
    ],
    ["killed once, just now", restarted(1, exit("OOMKilled", 30)), ["warning memory-kill kiln"], "its node ran out"],
    ["killed last week", restarted(7, exit("OOMKilled", 600_000)), []],
    ["an image", [pod("a", waiting("ImagePullBackOff"))], ["error image-unavailable kiln"], "kiln:1"],
    ["a missing Secret", [pod("a", { ...waiting("CreateContainerConfigError"), age: 90 })], ["error pod-stuck kiln"]],
    ["a large image", [pod("a", { ...waiting("ContainerCreating"), age: 200 })], []],
    ["held back by a queue", [pod("a", { ...waiting(""), spec: { schedulingGates: [{ name: "q" }] } })], []],
    [
      "over quota",
      [set, event(set, "FailedCreate", "exceeded quota: small")],
      ["error pod-refused db"],
      "describe resourcequota",
    ],
    ["once over quota", [{ ...set, status: { replicas: 1 } }, event(set, "FailedCreate", "exceeded quota")], []],
  ]);

  test("a wait that is too young to check is not checked", async () => {
    const starting = [pod("a", { ready: false, age: 20 })];
    expect(gapsOf(await examine(starting))).toMatch(/deployment\/kiln in shop: still under way/);
    expect(briefs(await examine(starting, {}, { patienceMs: 0 }))).toEqual(["error pod-stuck kiln"]);
  });
});

describe("Jobs", () => {
  const cron = ownedBy(made("batch/v1", "CronJob", "backup"));
  const job = (name: string, end: string, age: number, metadata = {}) =>
    made("batch/v1", "Job", name, {
      metadata: { creationTimestamp: ago(age), ...metadata },
      status: { conditions: [condition(end)] },
    });
  table([
    [
      "a migration",
      [job("migrate-2.1.0", "Failed", 9), job("seed", "Complete", 5)],
      ["error job-failed migrate-2.1.0"],
      "half run",
    ],
    ["that a later version made good", [job("migrate-2.1.0", "Failed", 9), job("migrate-2.1.1", "Complete", 5)], []],
    [
      "a CronJob's latest",
      [job("backup-1", "Complete", 9, cron), job("backup-2", "Failed", 5, cron)],
      ["warning job-failed backup-2"],
      "--from=cronjob/backup",
    ],
    ["a CronJob's history", [job("backup-1", "Failed", 9, cron), job("backup-2", "Complete", 5, cron)], []],
  ]);
});

describe("deletions", () => {
  const deleted = (seconds: number, ...finalizers: string[]) => ({
    metadata: { deletionTimestamp: ago(seconds), finalizers },
  });
  const kiln = (name: string, seconds: number) =>
    made("kilns.test/v1", "Kiln", name, deleted(seconds, "kilns.test/cool"));
  const user = pod("a", { spec: { volumes: [{ persistentVolumeClaim: { claimName: "data" } }] } });
  const claim = made("v1", "PersistentVolumeClaim", "data", deleted(900, "kubernetes.io/pvc-protection"));
  table([
    [
      "many behind one finalizer",
      [kiln("a", 800), kiln("b", 900)],
      ["error finalizer-stuck b"],
      "1 more waits likewise: kiln/a",
    ],
    ["a clean-up that may be slow", [kiln("a", 100)], ["warning finalizer-stuck a"]],
    ["one that has just begun", [kiln("a", 10)], []],
    [
      "a claim in use is never stripped",
      [claim, user],
      ["error finalizer-stuck data"],
      /^(?![^]*patch)[^]*used by pod\/a/,
    ],
    ["a pod on a lost node", [pod("a", deleted(900))], ["error finalizer-stuck a"], "describe node/n1"],
    ["a pod within its grace period", [pod("a", deleted(-3000))], []],
  ]);
});

describe("webhooks", () => {
  const clientConfig = { service: { namespace: "shop", name: "hook" } };
  const hook = (more = {}) =>
    made("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", {
      metadata: GLOBAL,
      webhooks: [{ name: "v.kilns.test", clientConfig, rules: [{ resources: ["kilns"] }], ...more }],
    });
  const service = (name = "hook", port = 443) =>
    made("v1", "Service", name, { spec: { selector: { app: "kiln" }, ports: [{ port }] } });
  const crd = made("apiextensions.k8s.io/v1", "CustomResourceDefinition", "kilns.kilns.test", {
    metadata: GLOBAL,
    spec: {
      versions: [{ served: true }, { served: true }],
      conversion: { strategy: "Webhook", webhook: { clientConfig } },
    },
  });
  const complaint = (seconds: number) =>
    event(DEPLOYMENT, "Failed", 'failed calling webhook "v.kilns.test": x509: certificate has expired', seconds);
  const DEAD = ["error webhook-dead guard"];
  table([
    ["served", [hook(), service(), pod("a")], []],
    [
      "no Service",
      [hook(), service("other")],
      DEAD,
      /writes to kilns are refused: service\/hook in shop does not exist/,
    ],
    ["no Services in the dump", [hook()], []],
    ["another port", [hook(), service("hook", 8443), pod("a")], DEAD, "no port 443"],
    ["open on failure", [hook({ failurePolicy: "Ignore" }), service("other")], ["warning webhook-dead guard"]],
    ["its server starts", [hook(), service(), pod("a", { ready: false, age: 10 })], []],
    ["its server is unready", [hook(), service(), pod("a", { ready: false, age: 100 })], DEAD, "no ready pod"],
    ["a bad certificate", [hook(), service(), pod("a"), complaint(10)], DEAD, "does not trust"],
    ["a certificate that was fixed", [hook(), service(), pod("a"), complaint(1800)], []],
    ["for conversion", [crd, service("other")], ["error webhook-dead kilns.kilns.test"], /^(?![^]*kubectl delete)/],
  ]);
});

describe("Helm", () => {
  const record = (version: number, status: string, seconds = 3600) =>
    made("v1", "Secret", `v${version}`, {
      metadata: {
        labels: {
          owner: "helm",
          name: "pots",
          version: String(version),
          status,
          modifiedAt: String(NOW / 1000 - seconds),
        },
      },
    });
  table([
    [
      "an upgrade",
      [record(8, "deployed"), record(9, "failed"), record(10, "pending-upgrade")],
      ["error helm-pending v10"],
      "helm rollback pots 8 -n shop",
    ],
    ["an install", [record(1, "pending-install")], ["error helm-pending v1"], "kubectl delete secret/v1"],
    ["an uninstall", [record(1, "uninstalling")], ["error helm-pending v1"], "helm uninstall pots"],
    ["one under way", [record(1, "deployed"), record(2, "pending-upgrade", 100)], []],
    ["one that was rolled back", [record(2, "pending-upgrade"), record(3, "deployed")], []],
  ]);
});

describe("OLM", () => {
  const olm = (kind: string, name: string, fields = {}) =>
    made(`operators.coreos.com/${kind === "OperatorGroup" ? "v1" : "v1alpha1"}`, kind, name, fields);
  const group = olm("OperatorGroup", "og");
  const csv = (name: string, status: object, spec = {}, metadata = {}) =>
    olm("ClusterServiceVersion", name, {
      metadata,
      status,
      spec: { install: { spec: { deployments: [{ name: "kiln" }] } }, ...spec },
    });
  const good = csv("v1", { phase: "Succeeded" });
  const catalog = (state = "READY", name = "hub") =>
    olm("CatalogSource", name, { status: { connectionState: { lastObservedState: state } } });
  const subscription = (status = {}, name = "kiln") =>
    olm("Subscription", name, {
      spec: { name, source: "hub", sourceNamespace: "shop", installPlanApproval: "Manual" },
      status: { currentCSV: "v1", installedCSV: "v1", installPlanRef: { name: "ip" }, ...status },
    });
  const plan = (phase: string, message = "", name = "ip") =>
    olm("InstallPlan", name, {
      spec: { clusterServiceVersionNames: ["v2"] },
      status: { phase, conditions: [condition("Installed", message, "False")] },
    });
  const base = [group, good, catalog()];
  const unresolved = (message: string) => ({ conditions: [condition("ResolutionFailed", message)] });
  const orphaned = unresolved(
    "subscription kiln exists, clusterserviceversion v1 exists and is not referenced by a subscription",
  );
  const old = pod("old");
  const deadlock = [
    DEPLOYMENT,
    replicaSet(1),
    replicaSet(2),
    old,
    pod("new", { revision: 2, ready: false }),
    made("v1", "ConfigMap", "lock", { metadata: ownedBy(old) }),
  ];
  const SUBSCRIPTION = ["error subscription-stuck kiln"];
  table([
    ["healthy, with a failed plan of old", [...base, subscription(), plan("Complete"), plan("Failed", "", "old")], []],
    ["an upgrade held for approval", [...base, subscription({ currentCSV: "v2" }), plan("RequiresApproval")], []],
    [
      "an upgrade under way",
      [
        group,
        csv("v1", { phase: "Replacing" }),
        csv("v2", { phase: "Installing" }, { replaces: "v1" }, { creationTimestamp: ago(90) }),
      ],
      [],
    ],
    ["a copy", [csv("v1", { phase: "Failed", reason: "Copied" })], []],
    ["a catalog that polls", [group, good, catalog("CONNECTING"), subscription()], []],
    [
      "a deadlock",
      [
        group,
        ...deadlock,
        csv("v1", { phase: "Replacing" }),
        csv("v2", { phase: "Failed", reason: "InstallCheckFailed" }, { replaces: "v1" }),
      ],
      ["error handover-deadlock kiln", "error csv-stuck v2"],
      /v1 stays Replacing[^]*Resolve handover-deadlock/,
    ],
    [
      "a changed selector",
      [
        group,
        csv("v2", { phase: "Failed", message: 'Deployment.apps "kiln" is invalid: spec.selector: field is immutable' }),
      ],
      ["error csv-stuck v2"],
      "kubectl delete deployment/kiln -n shop",
    ],
    [
      "a requirement",
      [
        group,
        csv("v1", {
          phase: "Pending",
          reason: "RequirementsNotMet",
          requirementStatus: [{ kind: "ServiceAccount", name: "kiln", status: "NotPresent" }],
        }),
      ],
      ["error csv-stuck v1"],
      "ServiceAccount kiln is NotPresent",
    ],
    [
      "two groups",
      [
        group,
        olm("OperatorGroup", "late", { metadata: { creationTimestamp: ago(9) } }),
        csv("v1", { phase: "Failed", reason: "TooManyOperatorGroups" }),
      ],
      ["error operatorgroup-invalid shop"],
      /^(?![^]*com\/og)[^]*delete operatorgroup.operators.coreos.com\/late/,
    ],
    [
      "no group",
      [csv("v1", { phase: "Failed", reason: "NoOperatorGroup" })],
      ["error operatorgroup-invalid shop"],
      "kubectl create -f -",
    ],
    [
      "an unfit group",
      [
        group,
        csv(
          "v1",
          { phase: "Failed", reason: "UnsupportedOperatorGroup" },
          { installModes: [{ type: "OwnNamespace", supported: true }] },
        ),
      ],
      ["error operatorgroup-invalid shop"],
      '"targetNamespaces":["shop"]',
    ],
    [
      "a first install awaits approval",
      [group, catalog(), subscription({ installedCSV: "" }), plan("RequiresApproval")],
      ["warning installplan-stuck ip"],
      '"approved":true',
    ],
    [
      "a dropped stored version",
      [...base, subscription({ currentCSV: "v2" }), plan("Failed", "risk of data loss updating kilns")],
      ["error installplan-stuck ip"],
      "storedVersions",
    ],
    [
      "an orphan, which holds up a neighbour",
      [...base, subscription(orphaned, "first"), subscription(orphaned)],
      SUBSCRIPTION,
      /holds up subscription\/first[^]*delete clusterserviceversion.operators.coreos.com\/v1/,
    ],
    [
      "no such channel",
      [...base, subscription(unresolved("no operators found in channel beta"))],
      SUBSCRIPTION,
      "packagemanifest/kiln",
    ],
    [
      "no such catalog",
      [group, good, catalog("READY", "other"), subscription()],
      SUBSCRIPTION,
      "catalogsource/hub in shop does not exist",
    ],
    [
      "a dead catalog",
      [group, good, catalog("TRANSIENT_FAILURE"), subscription(unresolved("failed to list bundles"))],
      SUBSCRIPTION,
      "olm.catalogSource=hub",
    ],
    [
      "a bundle that does not unpack",
      [...base, subscription({ conditions: [condition("BundleUnpackFailed", "DeadlineExceeded")] })],
      SUBSCRIPTION,
      "get jobs",
    ],
    [
      "a deleted ClusterServiceVersion",
      [...base, subscription({ currentCSV: "v0", installedCSV: "v0" })],
      SUBSCRIPTION,
      "v0 is gone",
    ],
  ]);
});
