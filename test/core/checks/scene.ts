import { randomBytes } from "node:crypto";
import { expect, inject, onTestFinished } from "vitest";
import { isKnownClusterScoped } from "../../../src/core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../src/core/k8s/object.js";
import type { CheckReport } from "../../../src/core/release/installation.js";
import { type ClusterCheckOptions, checkCluster } from "../../../src/engine/operations/check-cluster.js";
import type { Cluster, ConnectOptions } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { type Inline, sourceOf } from "./support.js";

export interface Scene {
  cluster: Cluster;
  namespace: string;
  /** An API group that no other test uses. */
  group: string;
  /** Applies objects as another tool would, and waits for CRDs. They go when the test ends. */
  install: (objects: KubeObject[], manager?: string) => Promise<KubeObject[]>;
  check: (to: Inline, options?: ClusterCheckOptions, as?: Cluster) => Promise<CheckReport>;
  /** A connection for a new user with these cluster-wide rules. */
  userWith: (rules: object[]) => Promise<Cluster>;
}

export async function connectForTest(options: ConnectOptions = {}): Promise<Cluster> {
  const cluster = await connect({ kubeconfig: inject("kubeconfig"), onWarning() {}, ...options });
  onTestFinished(() => cluster.close());
  return cluster;
}

/** A namespace of the running test's own. */
export async function newScene(): Promise<Scene> {
  const cluster = await connectForTest();
  const namespace = `check-${randomBytes(4).toString("hex")}`;
  const made: KubeObject[] = [];
  onTestFinished(async () => {
    await Promise.all(made.map((object) => cluster.delete(refOf(object))));
  });

  const install: Scene["install"] = async (objects, fieldManager = "kubectl") => {
    const applied: KubeObject[] = [];
    for (const object of objects) {
      const isGlobal = isKnownClusterScoped(object);
      const placed = isGlobal ? object : { ...object, metadata: { namespace, ...object.metadata } };
      applied.push((await cluster.apply(placed, { fieldManager, force: true })).object);
      if (isGlobal) made.push(placed);
      if (object.kind !== "CustomResourceDefinition") continue;
      const { group, names, versions } = object.spec as any;
      for (const { name } of versions.filter(({ served }: any) => served)) {
        const type = { apiVersion: `${group}/${name}`, kind: names.kind };
        await expect
          .poll(async () => (await cluster.discover({ refresh: true })).find(type), { timeout: 30_000 })
          .toBeDefined();
      }
    }
    return applied;
  };
  await install([{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }]);

  return {
    cluster,
    namespace,
    group: `${namespace}.test`,
    install,
    check: async (to, options, as = cluster) => checkCluster(as, await sourceOf(to), { namespace, ...options }),
    async userWith(rules) {
      const [apiGroup, name] = ["rbac.authorization.k8s.io", `${namespace}-${made.length}`];
      const shared = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
      const roleRef = { apiGroup, kind: "ClusterRole", name };
      await install([
        { ...shared, kind: "ClusterRole", rules },
        { ...shared, kind: "ClusterRoleBinding", roleRef, subjects: [{ apiGroup, kind: "User", name }] },
      ]);
      const user = await connectForTest({ as: name });
      const home = { apiVersion: "v1", kind: "Namespace", name: namespace };
      await expect.poll(() => user.get(home), { timeout: 30_000 }).toBeDefined();
      return user;
    },
  };
}
