import { gzipSync } from "node:zlib";
import { load } from "js-yaml";
import { expect } from "vitest";
import { refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import * as pawl from "../../../../src/engine/index.js";
import {
  account,
  binding,
  configMap,
  crd,
  deployment,
  object,
  reads,
  role,
  widget,
} from "../../../engine/operations/apply/objects.js";
import { eventually, type Scene, test } from "../../../engine/operations/apply/scene.js";
import { rule } from "../running.js";

const RBAC = "rbac.authorization.k8s.io";
const APPLY = ["get", "create", "patch"];
const BOOKKEEPING = [rule("", "secrets"), rule("coordination.k8s.io", "leases"), rule("", "namespaces", ["get"])];

function rulesIn(findings: readonly pawl.Finding[]): any[] {
  return findings.flatMap(({ remedy }) => load(remedy.slice(remedy.indexOf("\n"))) as JsonObject[]);
}

/** Gives the user who is named after the scene these rules, and waits until the server knows. */
async function grant(scene: Scene, user: pawl.Cluster, rules: JsonObject[]): Promise<void> {
  const { admin, home, group } = scene;
  const marker = `round-${rules.length}`;
  const subjects = [{ apiGroup: RBAC, kind: "User", name: home }];
  const objects = [
    { ...role([...rules, rule(group, marker, ["get"])], home), kind: "ClusterRole" },
    { ...binding(home, subjects, { kind: "ClusterRole" }), kind: "ClusterRoleBinding" },
  ];
  const owner = await admin.get({ apiVersion: "v1", kind: "Namespace", name: home });
  const ownerReferences = [{ apiVersion: "v1", kind: "Namespace", name: home, uid: owner!.metadata.uid! }];
  for (const each of objects) await admin.apply(withMetadata(each, { ownerReferences }), { fieldManager: "test" });
  const body = { spec: { resourceAttributes: { verb: "get", group, resource: marker } } };
  const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
  await eventually(async () =>
    expect((await user.request({ method: "POST", path, body })).body).toMatchObject({ status: { allowed: true } }),
  );
}

/** A user with `rules` is refused before any write, and succeeds with the remedies' rules added. Gives those. */
async function lacking(scene: Scene, rules: JsonObject[], to: JsonObject[], options: pawl.ApplyOptions = {}) {
  const user = await pawl.connect({ kubeconfig: scene.proxy.kubeconfig, as: scene.home });
  const apply = async () => {
    const [errors, from] = [[] as pawl.Finding[], scene.proxy.requests.length];
    const onEvent = (event: any) => event.type === "finding" && event.severity === "error" && errors.push(event);
    const source = await pawl.openSource(await scene.file(to));
    const end = await pawl.apply(user, scene.id, source, { settleMs: 0, timeoutMs: 150_000, onEvent, ...options });
    const writes = scene.proxy.requests
      .slice(from)
      .filter(({ method, query, path }) => method !== "GET" && !query.dryRun && !/reviews$|\/leases/.test(path));
    return { ...end, errors, writes };
  };
  try {
    await grant(scene, user, [...BOOKKEEPING, ...rules]);
    const refused = await apply();
    expect(refused).toMatchObject({ outcome: "refused", writes: [] });
    expect(new Set(refused.errors.map((finding) => finding.rule))).toEqual(new Set(["installer-forbidden"]));
    const added = rulesIn(refused.errors);
    await grant(scene, user, [...BOOKKEEPING, ...rules, ...added]);
    const allowed = await apply();
    expect(allowed, allowed.message).toMatchObject({ outcome: "succeeded", errors: [] });
    return added.map(({ verbs, resources }) => `${verbs.toSorted().join()} ${resources}`).sort();
  } finally {
    user.close();
  }
}

test("a migration needs the CRD's objects everywhere, its status, and to stop the operator", async ({ scene }) => {
  const before = crd(scene.group);
  const after = { ...before, spec: { ...before.spec, versions: [{ ...before.spec.versions[0], name: "v2" }] } };
  const operator = deployment("web", { pod: { serviceAccountName: "web" } });
  const running = [account(), role([rule(scene.group, "widgets")]), binding(), operator];
  await scene.install([before, ...running]);
  await scene.admin.create(scene.placed(widget(scene.group)));
  const rules = [rule("apiextensions.k8s.io", "customresourcedefinitions", APPLY), ...readers()];
  expect(await lacking(scene, rules, [after, ...running], { repair: true })).toEqual([
    "get,list,update widgets",
    "patch customresourcedefinitions/status",
    "patch deployments",
  ]);
  expect(await scene.live(after)).toMatchObject({ status: { storedVersions: ["v2"] } });
});

function readers(): JsonObject[] {
  return ["", "apps", RBAC].map((group) => rule(group, "*", ["get", "list"]));
}

test("a replacement needs to delete the object, and to change what it owns", async ({ scene }) => {
  const old = await scene.install([deployment()]).then(() => scene.live(deployment()));
  const ownerReferences = [{ ...refOf(old), namespace: undefined, uid: old.metadata.uid }];
  await scene.admin.create(withMetadata(scene.placed(configMap()), { ownerReferences }));
  const relabelled = deployment();
  relabelled.spec.selector.matchLabels = relabelled.spec.template.metadata.labels = { app: "other" };
  const rules = [...readers(), rule("apps", "deployments", APPLY)];
  expect(await lacking(scene, rules, [relabelled], { repair: true })).toEqual([
    "delete deployments",
    "patch configmaps",
  ]);
});

test("a binding's replacement needs the right to bind the old role", async ({ scene }) => {
  const roles = [account(), role([rule("batch", "jobs", ["create"])], "old"), role([reads("pods")], "new")];
  await scene.install([...roles, binding("web", undefined, { name: "old" })]);
  const to = [...roles, binding("web", undefined, { name: "new" })];
  const rules = [...readers(), rule(RBAC, "rolebindings")];
  expect(await lacking(scene, rules, to, { repair: true })).toEqual(["bind roles"]);
});

test("an adoption needs to delete Helm's record, and to relabel what it prunes", async ({ scene }) => {
  const annotations = { "meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": scene.home };
  const made = [account(), role([rule("batch", "jobs", ["create"])])];
  for (const each of made) {
    const labels = { "app.kubernetes.io/managed-by": "Helm" };
    await scene.admin.create(withMetadata(scene.placed(each), { labels, annotations }), { fieldManager: "helm" });
  }
  const manifest = made.map((each) => JSON.stringify(each)).join("\n---\n");
  const release = gzipSync(JSON.stringify({ manifest })).toString("base64");
  const record = object("v1", "ConfigMap", "sh.helm.release.v1.web.v1", { data: { release } });
  await scene.admin.create(
    withMetadata(scene.placed(record), { labels: { owner: "helm", name: "web", version: "1" } }),
  );
  const rules = [...readers(), rule("", "serviceaccounts", APPLY), rule(RBAC, "roles", ["patch", "delete"])];
  expect(await lacking(scene, rules, [account()], { adopt: true })).toEqual(["delete configmaps", "escalate roles"]);
  expect(await scene.live(record)).toBeUndefined();
});

const MEANT = { waivers: [{ rule: "unexpected-prune" }] };

test("pruning a StatefulSet that would take its claims along needs to change it", async ({ scene }) => {
  const spec = { replicas: 0, persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
  await scene.install([configMap(), { ...deployment("db", { spec }), kind: "StatefulSet" }]);
  const rules = [...readers(), rule("apps", "statefulsets", ["delete"])];
  expect(await lacking(scene, rules, [configMap()], MEANT)).toEqual(["patch statefulsets"]);
});

test("pruning a workload needs to see the claims that it may own", async ({ scene }) => {
  await scene.install([configMap(), deployment("web", { spec: { replicas: 0 } })]);
  const rules = [rule("", "configmaps"), rule("apps", "deployments")];
  expect(await lacking(scene, rules, [configMap()], MEANT)).toEqual(["list persistentvolumeclaims"]);
});
