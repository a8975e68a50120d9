import { CONFIG_MAP, NAMESPACE, SERVICE_ACCOUNT } from "../../src/core/k8s/kinds.js";
import { fullNameOf, keyOf, type ObjectKey } from "../../src/core/k8s/object.js";
import type { Cluster, KubeObject, Ref } from "../../src/engine/index.js";
import { listAll } from "../../src/io/kube/reading.js";
import { existing, onceSettled } from "./props.js";
import { objectsOf, type Scene } from "./scene.js";

/** Longer than the garbage collector takes to learn a new kind. */
const COLLECTION_MS = 90_000;

/** The objects of every kind but events: in one namespace, or in the whole cluster. */
export async function census(cluster: Cluster, namespace?: string): Promise<KubeObject[]> {
  const kinds = (await cluster.discover({ refresh: true }))
    .preferred()
    .filter(({ kind, verbs, namespaced }) => kind !== "Event" && verbs.includes("list") && (namespaced || !namespace));
  const lists = kinds.map((kind) => listAll({ cluster }, { ...kind, namespace }, { metadataOnly: true }));
  return (await Promise.all(lists)).flat();
}

function beyond(objects: readonly KubeObject[], expected: readonly (Ref | KubeObject)[]): string[] {
  const keys = new Set<ObjectKey>(expected.map(keyOf));
  return [...new Set(objects.filter((object) => !keys.has(keyOf(object))).map(fullNameOf))];
}

/** What is left of an edge, in its namespace or under a name from its bundles, beyond what is expected to stay. */
export function leftoversOf(cluster: Cluster, scene: Scene, expected: readonly Ref[]): Promise<string[]> {
  const { namespace } = scene.id;
  const furniture = [
    { ...SERVICE_ACCOUNT, namespace, name: "default" },
    { ...CONFIG_MAP, namespace, name: "kube-root-ca.crt" },
  ];
  const outside = objectsOf(scene).filter(({ metadata }) => metadata.namespace !== namespace);
  return onceSettled(async () => {
    const home = await existing(cluster, [{ ...NAMESPACE, name: namespace }]);
    const contents = home.length > 0 ? await census(cluster, namespace) : [];
    return beyond([...home, ...contents, ...(await existing(cluster, outside))], [...expected, ...furniture]);
  }, COLLECTION_MS);
}

/** How the names in the whole cluster differ from an earlier census. */
export function changesSince(cluster: Cluster, before: readonly KubeObject[]): Promise<string[]> {
  return onceSettled(async () => {
    const now = await census(cluster);
    return [
      ...beyond(now, before).map((name) => `${name} is left`),
      ...beyond(before, now).map((name) => `${name} is gone`),
    ];
  }, COLLECTION_MS);
}
