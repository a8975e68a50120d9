import { expect, test } from "vitest";
import { account, binding, deployment, object, role } from "../../../engine/operations/apply/objects.js";
import { checkInline, findingsOf } from "../support.js";

const RULE = "reference-broken";
const LABELS = { app: "web", tier: "front" };

function web({ name = "web", labels = LABELS as object, port = "http", pod = {} } = {}) {
  const made = deployment(name, { container: { ports: [{ name: port, containerPort: 80 }] }, pod });
  made.spec.template.metadata.labels = { ...labels, app: "web" };
  made.spec.selector.matchLabels = { app: "web" };
  return made;
}

function service({
  name = "web",
  selector = LABELS as object,
  targetPort = "http" as unknown,
  port = "web",
  labels = { scrape: "yes" } as object,
} = {}) {
  return {
    ...object("v1", "Service", name, { spec: { selector, ports: [{ name: port, port: 80, targetPort }] } }),
    metadata: { name, labels },
  };
}

const ingress = (name = "web", port: object = { name: "web" }) =>
  object("networking.k8s.io/v1", "Ingress", "site", {
    spec: { rules: [{ http: { paths: [{ path: "/", pathType: "Prefix", backend: { service: { name, port } } }] } }] },
  });
const route = object("gateway.networking.k8s.io/v1", "HTTPRoute", "site", {
  spec: { rules: [{ backendRefs: [{ name: "web", port: 80 }] }] },
});
const autoscaler = (name = "web") =>
  object("autoscaling/v2", "HorizontalPodAutoscaler", "web", {
    spec: { maxReplicas: 3, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name } },
  });
const budget = (matchLabels: object = LABELS) =>
  object("policy/v1", "PodDisruptionBudget", "web", { spec: { maxUnavailable: 1, selector: { matchLabels } } });
const monitor = object("monitoring.coreos.com/v1", "ServiceMonitor", "web", {
  spec: { selector: { matchLabels: { scrape: "yes" } }, endpoints: [{ port: "web" }] },
});
const podMonitor = object("monitoring.coreos.com/v1", "PodMonitor", "web", {
  spec: { selector: { matchLabels: LABELS }, podMetricsEndpoints: [{ port: "http" }] },
});
const runningAs = (name: string) => [account(name), role([]), web({ pod: { serviceAccountName: name } })];
const bound = (name: string, namespace?: string) =>
  binding("web", [{ kind: "ServiceAccount", name, ...(namespace && { namespace }) }]);
const [relabelled, back] = [web({ labels: { tier: "back" } }), { app: "web", tier: "back" }];

async function brokenBy(from: any[], to: any[], objects?: any[]) {
  return findingsOf(RULE, await checkInline(from, to, { objects })).map(
    ({ severity, object, message }) => `${severity} ${object.kind}: ${message}`,
  );
}

/** The old version, a new one that breaks a reference, its harmless twin, and the finding. */
test.for<[string, any[], any[], any[], RegExp]>([
  [
    "pods that lose a label",
    [web(), service()],
    [relabelled, service()],
    [relabelled, service({ selector: back })],
    /^warning Service: .*no pod has the labels app=web,tier=front/,
  ],
  [
    "a selector that changes alone",
    [web(), service()],
    [web(), service({ selector: back })],
    [web(), service({ selector: { app: "web" } })],
    /Service: leads to deployment\/web now/,
  ],
  [
    "a renamed port",
    [web(), service()],
    [web({ port: "api" }), service()],
    [web({ port: "api" }), service({ targetPort: 80 })],
    /Service: .*deployment\/web has no port http/,
  ],
  [
    "an Ingress's Service",
    [service(), ingress()],
    [service({ name: "new" }), ingress()],
    [service({ name: "new" }), ingress("new")],
    /Ingress: .*there is no service\/web/,
  ],
  [
    "an Ingress's port",
    [service(), ingress()],
    [service({ port: "new" }), ingress()],
    [service({ port: "new" }), ingress("web", { number: 80 })],
    /Ingress: .*has no port web/,
  ],
  [
    "a route's Service",
    [service(), route],
    [service({ name: "new" }), route],
    [service({ port: "new" }), route],
    /HTTPRoute: .*has no backend/,
  ],
  [
    "an autoscaler's target",
    [web(), autoscaler()],
    [web({ name: "new" }), autoscaler()],
    [web({ name: "new" }), autoscaler("new")],
    /Autoscaler: .*scales nothing/,
  ],
  [
    "a budget's pods",
    [web(), budget()],
    [relabelled, budget()],
    [relabelled, budget(back)],
    /Budget: .*protects no pod/,
  ],
  [
    "a monitor's Service",
    [service(), monitor],
    [service({ labels: {} }), monitor],
    [service({ name: "new" }), monitor],
    /ServiceMonitor: .*no Service has the labels/,
  ],
  [
    "a monitor's port",
    [web(), podMonitor],
    [web({ port: "api" }), podMonitor],
    [web({ name: "new" }), podMonitor],
    /PodMonitor: .*has no port http/,
  ],
  [
    "a renamed account",
    [...runningAs("a"), bound("a")],
    [...runningAs("b"), bound("a")],
    [...runningAs("b"), bound("b")],
    /RoleBinding: grants role\/web to serviceaccount\/a .* use serviceaccount\/b/,
  ],
  [
    "a subject in another namespace",
    [account()],
    [...runningAs("a"), bound("a", "usual")],
    [...runningAs("a"), bound("prometheus", "usual")],
    /RoleBinding: .*serviceaccount\/a in usual/,
  ],
])("%s", async ([, old, breaking, harmless, finding]) => {
  expect(await brokenBy(old, breaking)).toEqual([expect.stringMatching(finding)]);
  expect(await brokenBy(old, harmless)).toEqual([]);
  // What was broken before is not this upgrade's doing.
  expect(await brokenBy(breaking, breaking)).toEqual([]);
});

test("another's object counts, unless an operator owns it", async () => {
  const owned = {
    ...service(),
    metadata: { name: "web", ownerReferences: [{ apiVersion: "v1", kind: "Pod", name: "operator", uid: "1" }] },
  };
  expect(await brokenBy([web()], [relabelled], [service()])).toHaveLength(1);
  expect(await brokenBy([web()], [relabelled], [owned])).toEqual([]);
});
