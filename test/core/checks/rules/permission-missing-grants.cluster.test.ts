import fc from "fast-check";
import { dump, load } from "js-yaml";
import { expect, test } from "vitest";
import { refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { hasStatus } from "../../../../src/io/kube/api-error.js";
import { watchOf } from "../../../inputs/operator-rbac/operators.js";
import { folderOf } from "../../../inputs/sources/fixtures.js";
import { briefs, crdWith, gapsOf, kiln, messagesOf } from "../kilns.js";
import { binding, granted, operator, READ, role, rule } from "../running.js";
import { connectForTest, newScene } from "../scene.js";
import { checkInline, findingsOf } from "../support.js";

const RULE = "permission-missing";
const RBAC = "rbac.authorization.k8s.io";
const WRITE = [...READ, "create", "patch", "update", "delete"];
const BASE = [rule("food.example.com", "*"), rule(RBAC, "*", WRITE), rule("", "secrets", WRITE)];
const OPERATOR = operator(
  { env: [{ name: "WATCH_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } }] },
  {},
  { replicas: 0 },
);
const JOBS = rule("batch", "jobs", ["get", "create"]);
const APP = { kind: "ServiceAccount", name: "app", namespace: "default" };

function imageFilesFor(type: "ansible" | "helm", objects: JsonObject[]) {
  const text = objects.map((object) => dump(object, { noRefs: true })).join("---\n");
  const files: Record<string, string> =
    type === "helm"
      ? { "watches.yaml": watchOf("chart: app"), "app/Chart.yaml": "name: app", "app/templates/rbac.yaml": text }
      : {
          "watches.yaml": watchOf("role: app"),
          "roles/app/tasks/main.yml": "- k8s: {template: rbac.j2}",
          "roles/app/templates/rbac.j2": text,
        };
  return { imageFiles: [{ image: "registry.test/kiln", directory: folderOf(files) }] };
}

/** The operator's account may write roles and bindings anywhere, and holds further rules only in its namespace. */
async function openTrial() {
  const scene = await newScene();
  const { cluster, namespace, group } = scene;
  const subject = { kind: "ServiceAccount", name: "kiln", namespace };
  await scene.install([
    role(BASE, namespace, "ClusterRole"),
    { ...binding(namespace, "ClusterRole", subject), kind: "ClusterRoleBinding" },
  ]);
  const account = await connectForTest({ as: `system:serviceaccount:${namespace}:kiln` });
  let round = 0;

  async function isRefused(held: JsonObject[], objects: any[]): Promise<boolean> {
    const resource = `round-${++round}`;
    await scene.install(granted(...held, rule(group, resource, ["get"])));
    const body = { spec: { resourceAttributes: { verb: "get", group, resource, namespace } } };
    const review = () =>
      account.request({ method: "POST", path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", body });
    await expect
      .poll(async () => (await review()).body, { timeout: 30_000 })
      .toMatchObject({ status: { allowed: true } });
    const made = [];
    try {
      for (const object of objects) {
        made.push(await account.create(withMetadata(object, object.kind.startsWith("Cluster") ? {} : { namespace })));
      }
      return false;
    } catch (error) {
      if (hasStatus(error, 403) && /attempting to grant|must have cluster-admin/.test(error.message)) return true;
      throw error;
    } finally {
      for (const object of made) await cluster.delete(refOf(object));
    }
  }

  async function errors(type: "ansible" | "helm", held: JsonObject[], objects: any[]) {
    const result = await scene.check([...granted(...held), OPERATOR], imageFilesFor(type, objects));
    expect(gapsOf(result)).not.toContain("may write");
    return findingsOf(RULE, result).filter(({ severity }) => severity === "error");
  }
  return { namespace, isRefused, errors };
}

const rulesIn = (findings: { remedy: string }[]) =>
  findings.flatMap(({ remedy }) => load(remedy.slice(remedy.indexOf("\n"))) as JsonObject[]);

test("bindings, exemptions and scopes are checked as the server validates them", async () => {
  const { namespace, isRefused, errors } = await openTrial();
  const own = [role([JOBS], "app"), binding("app", "Role", APP)];
  const view = [binding("view", "ClusterRole", APP)];
  const mayBind = (name: string) => rule(RBAC, "clusterroles", ["bind"], { resourceNames: [name] });
  const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { [namespace]: "yes" } }] };
  const cases: [JsonObject[], any[], boolean][] = [
    [[JOBS], own, false],
    [[], own, true],
    [[rule(RBAC, "roles", ["escalate"])], own.slice(0, 1), false],
    [[rule(RBAC, "roles", ["escalate"])], own, true],
    [[rule(RBAC, "roles", ["escalate", "bind"])], own, false],
    [[rule(RBAC, "roles", ["escalate"], { resourceNames: ["app"] })], own.slice(0, 1), true],
    [[], view, true],
    [[rule("*", "*", READ)], view, false],
    [[mayBind("view")], view, false],
    [[mayBind("edit")], view, true],
    [[rule("*", "*", READ)], [binding("edit", "ClusterRole", APP)], true],
    [[JOBS], [role([JOBS], `${namespace}-app`, "ClusterRole")], true],
    [[], [{ ...role([], `${namespace}-app`, "ClusterRole"), aggregationRule }], true],
    [[], [role([{ nonResourceURLs: ["/version"], verbs: ["get"] }], `${namespace}-app`, "ClusterRole")], false],
    [[], [role([{ nonResourceURLs: ["/metrics"], verbs: ["get"] }], `${namespace}-app`, "ClusterRole")], true],
  ];
  for (const [index, [held, objects, refused]] of cases.entries()) {
    const found = await errors(index % 2 ? "helm" : "ansible", held, objects);
    expect([await isRefused(held, objects), found.length > 0], `case ${index}`).toEqual([refused, refused]);
  }
  const remedies = rulesIn(await errors("ansible", [], view));
  expect(remedies).toEqual([mayBind("view")]);
});

test("generated roles are checked as the server validates them, and the remedy is enough", async () => {
  const { isRefused, errors } = await openTrial();
  const some = (...values: string[]) => fc.subarray(values, { minLength: 1 });
  const anyRule = fc.record(
    {
      apiGroups: some("", "*"),
      resources: some("pods", "pods/log", "*/log", "*"),
      verbs: some("get", "create", "*"),
      resourceNames: some("a", "b"),
    },
    { requiredKeys: ["apiGroups", "resources", "verbs"], noNullPrototype: true },
  );
  const verdicts = new Set<boolean>();
  const rules = fc.array(anyRule, { minLength: 1, maxLength: 2 });
  const property = fc.asyncProperty(fc.constantFrom("ansible", "helm"), rules, rules, async (type, held, given) => {
    const objects = [role(given, "app")];
    const found = await errors(type, held, objects);
    expect(found.length > 0).toBe(await isRefused(held, objects));
    verdicts.add(found.length > 0);
    if (found.length > 0) expect(await isRefused([...held, ...rulesIn(found)], objects)).toBe(false);
  });
  await fc.assert(property, { seed: 1, numRuns: 25, endOnFailure: true });
  expect(verdicts.size).toBe(2);
});

test("offline, a role is checked at its task, and a binding to a built-in role is not checked", async () => {
  const check = (held: JsonObject[], objects: JsonObject[]) =>
    checkInline([OPERATOR], [...granted(...BASE, ...held), OPERATOR], imageFilesFor("ansible", objects));
  expect(
    findingsOf(RULE, await check([rule("batch", "jobs", ["get"])], [role([JOBS], "app"), binding("app")])),
  ).toMatchObject([
    {
      severity: "error",
      origin: { file: expect.stringMatching(/tasks\/main.yml$/), line: 1 },
      message: expect.stringContaining(
        "may grant only what it holds, and lacks create jobs in batch (namespace default)",
      ),
      remedy: expect.stringMatching(/resources: \["jobs"\]\n {2}verbs: \["create"\]$/),
    },
  ]);
  const view = [binding("view", "ClusterRole", APP)];
  const open = await check([], view);
  expect(findingsOf(RULE, open)).toEqual([]);
  expect(gapsOf(open)).toMatch(/may write a RoleBinding to clusterrole\/view.*main.yml:1.*no cluster to ask/);
  expect(gapsOf(await check([rule(RBAC, "clusterroles", ["bind"])], view))).not.toContain("may write");
});

test("a task's condition is judged against the cluster's custom resources", async () => {
  const { group, install, check, userWith } = await newScene();
  const crd = crdWith({ type: "object", properties: { backups: { type: "boolean", default: false } } }, group);
  const directory = folderOf({
    "watches.yaml": `- {group: ${group}, version: v1, kind: Kiln, role: app}`,
    "roles/app/tasks/main.yml": "- {k8s_info: {kind: Job}, when: backups}",
  });
  const options = { imageFiles: [{ image: "registry.test/kiln", directory }] };
  const to = [crd, ...granted(rule(group, "*")), OPERATOR];
  await install([crd, kiln({}, "small", `${group}/v1`)]);
  expect(briefs(RULE, await check(to, options))).toEqual(["info kiln"]);
  await install([kiln({ backups: true }, "big", `${group}/v1`)]);
  const result = await check(to, options);
  expect(briefs(RULE, result)).toEqual(["error kiln"]);
  expect(messagesOf(RULE, result)).toContain("for kiln/big");
  const blind = await userWith(["", "apps", RBAC, "apiextensions.k8s.io"].map((each) => rule(each, "*", READ)));
  expect(gapsOf(await check(to, options, blind))).toContain("your Kiln resources call for");
});
