import { expect, test } from "vitest";
import { STOPPED_ANNOTATION } from "../../../../src/core/k8s/operators.js";
import { plan } from "../../../../src/engine/operations/plan.js";
import { deployment, gapsOf, kilnCrd, messagesOf, plain } from "../kilns.js";
import { newScene } from "../scene.js";
import { sourceOf } from "../support.js";

const RULE = "operator-duplicated";
const RBAC = "rbac.authorization.k8s.io";

interface Shape {
  name?: string;
  image?: string;
  replicas?: number;
  container?: object;
  role?: "Role" | "ClusterRole";
  resource?: string;
  chart?: string;
}

/** Two namespaces, in the first of which another tool has installed the operator. */
async function running(shape: Shape = {}, withCrd = true) {
  const [there, here] = await Promise.all([newScene(), newScene()]);
  const crd = kilnCrd(undefined, {}, there.group);
  const operator = (home: string, { name = "kiln", image = there.namespace, role, ...more }: Shape): any[] => {
    const workload = deployment({ app: name }, { image: `registry.test/${image}:1`, ...more.container });
    workload.metadata = { name, labels: more.chart ? { "helm.sh/chart": `${more.chart}-1.0.0` } : {} };
    workload.spec.replicas = more.replicas ?? 1;
    if (!role) return [workload];
    const rules = [{ apiGroups: [there.group], resources: [more.resource ?? "kilns"], verbs: ["*"] }];
    const subjects = [{ kind: "ServiceAccount", name: "default", namespace: home }];
    const binding = { subjects, roleRef: { apiGroup: RBAC, kind: role, name: home } };
    return [workload, plain(`${RBAC}/v1`, role, { rules }, home), plain(`${RBAC}/v1`, `${role}Binding`, binding, home)];
  };
  await there.install([...(withCrd ? [crd] : []), ...operator(there.namespace, shape)]);
  const planned = async (
    next: Shape,
    { namespace = here.namespace, adopt = false, shipsCrd = withCrd, as = here.cluster } = {},
  ) => {
    const source = await sourceOf([...(shipsCrd ? [crd] : []), ...operator(namespace, next)]);
    return plan(as, { name: "demo", namespace }, source, { adopt });
  };
  const said = async (...args: Parameters<typeof planned>) => messagesOf(RULE, await planned(...args));
  return { there, here, operator, planned, said };
}

const watching = (value: string): Shape => ({ container: { env: [{ name: "WATCH_NAMESPACE", value }] } });
const withArgs = (...args: string[]): Shape => ({ container: { args } });

test.each<[string, Shape, Shape, string]>([
  ["nothing confines either", {}, {}, "every namespace"],
  ["it has another name", { role: "ClusterRole" }, { role: "ClusterRole", name: "oven" }, "every namespace"],
  ["one watches what the other does too", watching("a,b"), withArgs("--watch-namespace", "b"), "in b"],
  ["one is confined, and the other is not", { role: "ClusterRole" }, { role: "Role" }, "in check-"],
])("refuses a second copy where %s", async (_, first, second, where) => {
  const { there, said } = await running(first);
  const message = await said(second);
  expect(message).toContain(`second copy of deployment/kiln in ${there.namespace}, installed by kubectl`);
  expect(message).toContain(where);
});

test.each<[string, Shape, Shape]>([
  ["each has a Role of its own", { role: "Role" }, { role: "Role" }],
  [
    "each watches its own namespace",
    { role: "ClusterRole", ...watching("a") },
    { role: "ClusterRole", ...watching("b") },
  ],
  ["they serve different classes", withArgs("--kiln-class=a"), withArgs("--kiln-class=b")],
  ["only the CRD is shared", {}, { image: "another" }],
  ["the images share only a common name", { image: "a/controller" }, { image: "b/controller", name: "oven" }],
  ["the first is scaled to nothing", { replicas: 0 }, {}],
  ["the workload has no access to the CRD", {}, { role: "ClusterRole", resource: "others" }],
])("is quiet where %s", async (_, first, second) => {
  expect(await (await running(first)).said(second)).toBe("");
});

test("finds a second copy that leaves the CRDs out", async () => {
  const { said } = await running({ role: "ClusterRole" });
  expect(await said({ role: "ClusterRole" }, { shipsCrd: false })).toContain("both would act on kilns.");
});

test("lets an overlap stand that exists already, and refuses one that an upgrade opens", async () => {
  const { here, operator, said } = await running(watching("a"));
  await here.install(operator(here.namespace, {}));
  expect(await said({ replicas: 2 }, { adopt: true })).toBe("");
  await here.install(operator(here.namespace, watching("b")));
  expect(await said(watching("b,c"), { adopt: true })).toBe("");
  expect(await said(watching(""), { adopt: true })).toContain("in a");
});

test("does not take an operator that a repair has stopped for a new one", async () => {
  const { here, operator, said } = await running();
  const [stopped] = operator(here.namespace, { replicas: 0 });
  await here.install([stopped]);
  expect(await said({})).toContain("second copy");
  await here.install([{ ...stopped, metadata: { name: "kiln", annotations: { [STOPPED_ANNOTATION]: "1" } } }]);
  expect(await said({})).toBe("");
});

test("refuses an --adopt that misses the copy it was meant for, even without CRDs", async () => {
  const { there, said } = await running({ name: "infra-kiln", chart: "kiln" }, false);
  const [next, namespace] = [{ name: "demo-kiln", chart: "kiln" }, there.namespace];
  expect(await said(next, { namespace, adopt: true })).toContain("an adoption does not take");
  expect(await said(next, { adopt: true })).toContain("an adoption does not take");
  expect(await said(next, { namespace })).toBe("");
  expect(await said({ name: "infra-kiln", chart: "kiln" }, { namespace, adopt: true })).toBe("");
});

test("says so if it may not read the other copy's permissions", async () => {
  const { here, planned } = await running();
  const as = await here.userWith([{ apiGroups: ["", "apps", "apiextensions.k8s.io"], resources: ["*"], verbs: ["*"] }]);
  expect(gapsOf(await planned({}, { as }))).toContain("runs the same image, and its permissions could not be read");
});
