import fc from "fast-check";
import { expect, test } from "vitest";
import { podOf } from "../../../../src/core/checks/pods/pod-of.js";
import { violationsOf } from "../../../../src/core/checks/pods/pod-security.js";
import { refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import { messageOf } from "../../../../src/core/primitives/errors.js";
import { eventually } from "../../../io/kube/fixtures.js";
import { briefs, gapsOf, messagesOf, plain } from "../kilns.js";
import { ACCOUNT, binding, NEWER, namespaceUser, operator, RECREATE, role, rule } from "../running.js";
import { newScene, type Scene } from "../scene.js";

const RULE = "pod-refused";
const FROM_SECRET = { envFrom: [{ secretRef: { name: "login" } }] };

async function sceneAt(level = "privileged"): Promise<Scene> {
  const scene = await newScene();
  const labels = { "pod-security.kubernetes.io/enforce": level };
  await scene.install([withMetadata(plain("v1", "Namespace", {}, scene.namespace), { labels })]);
  const account = { apiVersion: "v1", kind: "ServiceAccount", namespace: scene.namespace, name: "default" };
  await eventually(async () => expect(await scene.cluster.get(account)).toBeDefined());
  return scene;
}

test("an absent account or env source is an error only if it is new", async () => {
  const { install, check } = await sceneAt();
  expect(messagesOf(RULE, await check([operator(FROM_SECRET)]))).toMatch(
    /serviceaccount\/kiln does not exist.*\n.*secret\/login does not exist/,
  );
  const optional = { envFrom: [{ secretRef: { name: "login", optional: true } }] };
  expect(briefs(RULE, await check([ACCOUNT, operator(optional)]))).toEqual([]);
  await install([ACCOUNT, operator(FROM_SECRET)]);
  expect(briefs(RULE, await check([operator({ ...FROM_SECRET, ...NEWER })]))).toEqual([]);
});

test("a Secret that a Job of the release may make is a warning, and a pull secret information", async () => {
  const { check } = await sceneAt();
  const template = { spec: { ...operator().spec.template.spec, restartPolicy: "Never" } };
  const job = plain("batch/v1", "Job", { spec: { template } }, "setup");
  const server = operator(FROM_SECRET, { imagePullSecrets: [{ name: "pull" }] });
  expect(briefs(RULE, await check([ACCOUNT, role([rule("", "secrets", ["create"])]), binding(), job, server]))).toEqual(
    ["warning kiln spec.template.spec.containers[0]", "info kiln spec.template.spec.imagePullSecrets[0]"],
  );
});

test("Pod Security is found by the server, and for a reader without it", async () => {
  const scene = await sceneAt("baseline");
  const release = [ACCOUNT, operator({}, { hostPID: true })];
  expect(messagesOf(RULE, await scene.check(release))).toMatch(/^the server refuses its pods: violates PodSecurity/);
  const reader = await namespaceUser(scene, "view");
  expect(briefs(RULE, await scene.check(release, {}, reader))).toEqual(["error kiln spec.template.spec.hostPID"]);
  const labels = { "pod-security.kubernetes.io/enforce": "privileged" };
  const opened = withMetadata(plain("v1", "Namespace", {}, scene.namespace), { labels });
  expect(briefs(RULE, await scene.check([opened, ...release]))).toEqual([]);
});

test("a full quota stops a surge, but not a rollout that stops the old pod first", async () => {
  const { cluster, install, check } = await sceneAt();
  const quotaOf = (pods: string) => plain("v1", "ResourceQuota", { spec: { hard: { pods } } });
  // A pod that is made together with its quota may go uncounted for minutes.
  const [quota] = await install([quotaOf("1")]);
  await eventually(async () => expect(await cluster.get(refOf(quota!))).toHaveProperty("status.used"));
  await install([ACCOUNT, operator()]);
  await eventually(async () =>
    expect(await cluster.get(refOf(quota!))).toMatchObject({ status: { used: { pods: "1" } } }),
  );
  expect(messagesOf(RULE, await check([ACCOUNT, operator(NEWER)]))).toContain(
    "needs pods=2, and resourcequota/kiln allows 1",
  );
  expect(briefs(RULE, await check([ACCOUNT, operator(NEWER, {}, RECREATE)]))).toEqual([]);
  const raised = await check([quotaOf("2"), ACCOUNT, operator(NEWER)]);
  expect(briefs(RULE, raised)).toEqual([]);
  expect(gapsOf(raised)).toContain("once resourcequota/kiln is applied");
});

const context = (securityContext: object) => ({ securityContext });
const CONTAINER_EDITS = [
  context({ privileged: true, allowPrivilegeEscalation: null }),
  context({ allowPrivilegeEscalation: null }),
  context({ capabilities: { drop: ["ALL"], add: ["NET_BIND_SERVICE"] } }),
  context({ capabilities: { drop: ["ALL"], add: ["CHOWN"] } }),
  context({ capabilities: { add: ["NET_ADMIN"] } }),
  context({ runAsUser: 0 }),
  context({ runAsNonRoot: false }),
  context({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } }),
  context({ seccompProfile: { type: "Unconfined" } }),
  context({ appArmorProfile: { type: "Unconfined" } }),
  context({ seLinuxOptions: { type: "spc_t" } }),
  context({ seLinuxOptions: { type: "container_t", level: "s0" } }),
  { ports: [{ containerPort: 80, hostPort: 80 }] },
  { livenessProbe: { tcpSocket: { host: "127.0.0.1", port: 80 } } },
];
const POD_EDITS = [
  { hostNetwork: true },
  { hostIPC: true },
  { volumes: [{ name: "v", hostPath: { path: "/v" } }] },
  { volumes: [{ name: "v", nfs: { server: "nfs.test", path: "/" } }] },
  { volumes: [{ name: "v", emptyDir: {} }] },
  context({ runAsNonRoot: null }),
  context({ runAsNonRoot: false }),
  context({ seccompProfile: null }),
  context({ sysctls: [{ name: "net.ipv4.tcp_rmem", value: "1" }] }),
  context({ sysctls: [{ name: "kernel.msgmax", value: "1" }] }),
];

function edited(secure: object, edits: object[]): any {
  const contexts = edits.map((edit: any) => edit.securityContext);
  return Object.assign({}, ...edits, context(Object.assign({}, secure, ...contexts)));
}

test.each(["baseline", "restricted"] as const)("pawl reads the level %s as the server does", async (level) => {
  const { cluster, namespace } = await sceneAt(level);
  const editsOf = (edits: object[]) => fc.subarray(edits, { maxLength: 2 });
  const singles = [...CONTAINER_EDITS.map((edit) => [[edit], []]), ...POD_EDITS.map((edit) => [[], [edit]])] as [
    object[],
    object[],
  ][];
  const agrees = fc.asyncProperty(editsOf(CONTAINER_EDITS), editsOf(POD_EDITS), async (inContainer, inPod) => {
    const container = edited({ allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } }, inContainer);
    const pod = edited({ runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } }, inPod);
    const workload = withMetadata(operator(container, { ...pod, serviceAccountName: "default" }), { namespace });
    const refusal = await cluster.create(podOf(workload), { dryRun: true }).then(() => "", messageOf);
    // Some edits exclude each other.
    fc.pre(!refusal.includes("is invalid"));
    expect(refusal).toMatch(/^$|violates PodSecurity/);
    expect(violationsOf(workload, level, "1.34").length > 0, refusal).toBe(refusal !== "");
  });
  await fc.assert(agrees, { seed: 1, numRuns: 100, examples: singles });
});
