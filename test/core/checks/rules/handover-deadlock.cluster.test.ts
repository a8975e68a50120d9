import { expect, test } from "vitest";
import { POD } from "../../../../src/core/k8s/kinds.js";
import { withMetadata } from "../../../../src/core/k8s/object.js";
import { collect, eventually } from "../../../io/kube/fixtures.js";
import { messagesOf, plain } from "../kilns.js";
import { ACCOUNT, NEWER, operator } from "../running.js";
import { newScene } from "../scene.js";

const RULE = "handover-deadlock";
const PROBE = { readinessProbe: { httpGet: { path: "/readyz", port: 81 } } };

test("a lock that the old pod owns counts, and a Lease that it merely holds does not", async () => {
  const { cluster, namespace, install, check } = await newScene();
  await install([ACCOUNT, operator(PROBE)]);
  const { name, uid = "" } = await eventually(
    async () => (await collect(cluster.list({ ...POD, namespace })))[0]!.metadata,
  );
  const ownerReferences = [{ ...POD, name, uid }];
  const found = async (container: object = PROBE) =>
    messagesOf(RULE, await check([ACCOUNT, operator({ ...container, ...NEWER })]));

  await install([
    plain("coordination.k8s.io/v1", "Lease", { spec: { holderIdentity: `${name}_1` } }),
    withMetadata(plain("v1", "ConfigMap", { data: { notes: "some" } }, "scratch"), { ownerReferences }),
  ]);
  expect(await found()).toBe("");
  await install([withMetadata(plain("v1", "ConfigMap", {}, "kiln-lock"), { ownerReferences })]);
  expect(await found()).toContain(`${name} holds the lock configmap/kiln-lock`);
  expect(await found({})).toBe("");
});

test("a host port counts where no other node suits the pod", async () => {
  const { install, check } = await newScene();
  const port = { ports: [{ containerPort: 80, hostPort: 8080 }] };
  await install([ACCOUNT, operator(port)]);
  expect(messagesOf(RULE, await check([ACCOUNT, operator({ ...port, ...NEWER })]))).toContain("no other node suits it");
});
