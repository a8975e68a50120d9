import { expect, test } from "vitest";
import { briefs, deployment, kilnCrd, plain } from "../kilns.js";
import { newScene } from "../scene.js";
import { checkInline, findingsOf } from "../support.js";

const RULE = "immutable-field";
const RBAC = "rbac.authorization.k8s.io";
const pod = (image: string, more = {}) => ({
  spec: { restartPolicy: "Never", containers: [{ name: "a", image, ...more }] },
});
const job = (template: object) => plain("batch/v1", "Job", { spec: { template } });
const ignoring = (pattern: object) =>
  plain("batch/v1", "Job", {
    spec: { template: pod("a:1"), podFailurePolicy: { rules: [{ action: "Ignore", onPodConditions: [pattern] }] } },
  });
const barePod = (image: string, more = {}) => plain("v1", "Pod", pod(image, more));
const binding = (name: string) =>
  plain(`${RBAC}/v1`, "RoleBinding", { roleRef: { apiGroup: RBAC, kind: "ClusterRole", name } });
const service = (spec: object) => plain("v1", "Service", { spec: { ports: [{ port: 80 }], ...spec } });
const secret = (fields: object) => plain("v1", "Secret", { stringData: { key: "first-value" }, ...fields });
const claimSpec = (storage: string, mode = "ReadWriteOnce") => ({
  accessModes: [mode],
  resources: { requests: { storage } },
});
const claim = (spec: object) => plain("v1", "PersistentVolumeClaim", { spec });
const statefulSet = (storage: string, more = {}) =>
  plain("apps/v1", "StatefulSet", {
    spec: {
      ...deployment().spec,
      serviceName: "a",
      volumeClaimTemplates: [{ metadata: { name: "d" }, spec: claimSpec(storage) }],
      ...more,
    },
  });

test.each([
  ["a selector", deployment(), deployment({ app: "oven" }), "spec.selector", true],
  ["an image", deployment(), deployment(undefined, { image: "registry.test/kiln:1.0.1" }), undefined, false],
  ["a roleRef", binding("view"), binding("edit"), "roleRef", true],
  ["a Job's template", job(pod("a:1")), job(pod("a:2")), "spec.template", true],
  [
    "a Job's default, spelt out",
    job(pod("a:1")),
    job(pod("a:1", { imagePullPolicy: "IfNotPresent" })),
    undefined,
    false,
  ],
  ["a failure policy", ignoring({ type: "A" }), ignoring({ type: "B" }), "spec.podFailurePolicy", true],
  ["a failure policy's default", ignoring({ type: "A" }), ignoring({ type: "A", status: "True" }), undefined, false],
  ["a Pod's args", barePod("a:1"), barePod("a:1", { args: ["-v"] }), "spec", false],
  ["a Pod's image", barePod("a:1"), barePod("a:2"), undefined, false],
  ["a claim template", statefulSet("1Gi"), statefulSet("2Gi"), "spec.volumeClaimTemplates", true],
  ["a quantity's spelling", statefulSet("1Gi"), statefulSet("1024Mi"), undefined, false],
  ["a serviceName", statefulSet("1Gi"), statefulSet("1Gi", { serviceName: "b" }), "spec.serviceName", true],
  ["a Service made headless", service({}), service({ clusterIP: "None" }), "spec.clusterIP", true],
  ["a Service's type", service({}), service({ type: "NodePort" }), undefined, false],
  ["a Secret's type", secret({}), secret({ type: "kiln.test/key" }), "type", true],
  [
    "an immutable Secret",
    secret({ immutable: true }),
    secret({ immutable: true, stringData: { key: "second-value" } }),
    "data",
    true,
  ],
  ["a claim's mode", claim(claimSpec("1Gi")), claim(claimSpec("1Gi", "ReadWriteMany")), "spec.accessModes", false],
  ["a claim that shrinks", claim(claimSpec("2Gi")), claim(claimSpec("1Gi")), "spec.resources.requests.storage", false],
])("offline and on the server: %s", async (_, before, after, path, isRepairable) => {
  const { install, check } = await newScene();
  await install([before]);
  for (const result of [await checkInline([before], [after]), await check([after])]) {
    expect(briefs(RULE, result)).toEqual(path ? [`error kiln ${path}`] : []);
    expect(findingsOf(RULE, result).some(({ repairCost }) => repairCost)).toBe(isRepairable);
    expect(briefs("server-refused", result)).toEqual([]);
    expect(JSON.stringify(result)).not.toMatch(/first-value|second-value/);
  }
});

test("a CRD's scope has no repair", async () => {
  const { install, check, group } = await newScene();
  await install([kilnCrd(undefined, {}, group)]);
  const [finding, ...rest] = findingsOf(RULE, await check([kilnCrd(undefined, { scope: "Cluster" }, group)]));
  expect(finding).toMatchObject({ path: "spec.scope", message: expect.stringContaining('"Namespaced" to "Cluster"') });
  expect([finding?.repairCost, rest]).toEqual([undefined, []]);
});

test("a hook Job is recreated, so its template may change", async () => {
  const hook = (image: string) => ({
    ...job(pod(image)),
    metadata: { name: "kiln", annotations: { "helm.sh/hook": "pre-upgrade" } },
  });
  const { install, check } = await newScene();
  await install([deployment(), hook("a:1")]);
  expect((await check([deployment(), hook("a:2")])).verdict).toBe("pass");
});
