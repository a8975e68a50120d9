import { existsSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CONFIG_MAP, NAMESPACE } from "../../../src/core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../src/core/k8s/object.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { type RunningStatus, sandboxStatus } from "../../../src/io/sandbox/lifecycle.js";
import { identify } from "../../../src/io/sandbox/process-identity.js";
import { type Sandbox, startSandbox } from "../../../src/io/sandbox/sandbox.js";
import { crdOf, eventually } from "../kube/fixtures.js";

let sandbox: Sandbox;
let cluster: Cluster;

const processes = () => (sandboxStatus(sandbox.directory) as RunningStatus).processes;
const pidOf = (program: string) => processes().find(({ name }) => name === program)!.pid;
const goes = (object: KubeObject) => eventually(async () => expect(await cluster.get(refOf(object))).toBeUndefined());
const ownedBy = (owner: KubeObject) => [{ ...refOf(owner), namespace: undefined, uid: owner.metadata.uid! }];

/** An object of a kind that did not exist a moment ago. */
async function ofNewKind(group: string, metadata: object = {}) {
  await cluster.apply(crdOf(group));
  const goose = { apiVersion: `${group}/v1`, kind: "Goose", metadata: { name: "goose", ...metadata } };
  return (await eventually(() => cluster.apply(goose))).object;
}

beforeAll(async () => {
  sandbox = await startSandbox();
  cluster = await connect({ kubeconfig: sandbox.kubeconfig });
});
afterAll(async () => {
  cluster?.close();
  await sandbox?.stop();
});

test("a namespace goes, with the objects of a new kind in it", async () => {
  const namespace = await cluster.create({ ...NAMESPACE, metadata: { name: "doomed" } });
  const goose = await ofNewKind("doomed.pawl.test", { namespace: "doomed" });
  await cluster.delete(refOf(namespace));
  await goes(namespace);
  expect(await cluster.get(refOf(goose))).toBeUndefined();
});

test("garbage of new kinds does not wait for the controller manager to learn of them", async () => {
  const manager = pidOf("kube-controller-manager");
  process.kill(manager, "SIGSTOP");
  try {
    const owner = await ofNewKind("owner.pawl.test");
    const middle = await cluster.create({ ...CONFIG_MAP, metadata: { name: "m", ownerReferences: ownedBy(owner) } });
    const dependent = await ofNewKind("dependent.pawl.test", { ownerReferences: ownedBy(middle) });
    await cluster.delete(refOf(owner), { propagation: "Foreground" });
    for (const object of [owner, middle, dependent]) await goes(object);
  } finally {
    process.kill(manager, "SIGCONT");
  }
});

test("the early collector ends with the sandbox", async () => {
  await cluster.apply(crdOf("last.pawl.test"));
  const pids = await eventually(() => [pidOf("early-collector"), pidOf("etcd")]);
  await sandbox.stop();
  expect(pids.map(identify)).toEqual([undefined, undefined]);
  expect(existsSync(sandbox.directory)).toBe(false);
});
