import { expect } from "vitest";
import { CONFIG_MAP, DEPLOYMENT, POD, PVC, SECRET, STATEFUL_SET } from "../../../../src/core/k8s/kinds.js";
import { refOf, type TypeRef } from "../../../../src/core/k8s/object.js";
import type { Cluster } from "../../../../src/io/kube/cluster.js";
import { listAll } from "../../../../src/io/kube/reading.js";
import { eventually } from "../apply/scene.js";

export async function objectsIn(cluster: Cluster, namespace: string, kinds: TypeRef[]): Promise<any[]> {
  const lists = await Promise.all(kinds.map((type) => listAll({ cluster }, { ...type, namespace })));
  return lists.flat().filter(({ metadata }) => metadata.name !== "kube-root-ca.crt");
}

/** Deletes all that is of these kinds, and the usual ones, and waits until it has gone. */
export async function wipe(cluster: Cluster, namespace: string, more: TypeRef[] = []): Promise<void> {
  const kinds = [DEPLOYMENT, STATEFUL_SET, POD, ...more, SECRET, CONFIG_MAP, PVC];
  await eventually(async () => {
    const left = await objectsIn(cluster, namespace, kinds);
    await Promise.all(left.map((each) => cluster.delete(refOf(each), { gracePeriodSeconds: 0 })));
    expect(left.map(({ metadata }) => metadata.name)).toEqual([]);
  });
}

/** Loses a namespace's objects and restores them as a backup tool does: with new UIDs, and under its own name. */
export async function restoreFromBackup(cluster: Cluster, namespace: string, more: TypeRef[] = []): Promise<void> {
  const backup = await objectsIn(cluster, namespace, [SECRET, CONFIG_MAP, PVC, ...more, DEPLOYMENT, STATEFUL_SET]);
  await wipe(cluster, namespace, more);
  const uids = new Map<string, string | undefined>();
  const standing = backup.filter(({ metadata }) => !metadata.deletionTimestamp);
  for (const { status: _, metadata, ...rest } of standing) {
    const isBinding = (key: string) => /^(pv|volume(\.beta)?)\.kubernetes\.io\//.test(key);
    const annotations = Object.fromEntries(
      Object.entries<string>(metadata.annotations ?? {}).filter(([key]) => !isBinding(key)),
    );
    const spec = rest.spec && { ...rest.spec, volumeName: undefined };
    const object = {
      ...rest,
      spec,
      metadata: { name: metadata.name, namespace, labels: metadata.labels, annotations },
    };
    uids.set(metadata.uid, (await cluster.create(object, { fieldManager: "backup-server" })).metadata.uid);
  }
  for (const object of standing) {
    const owners = (object.metadata.ownerReferences ?? []).filter(({ uid }: any) => uids.has(uid));
    const ownerReferences = owners.map((owner: any) => ({ ...owner, uid: uids.get(owner.uid) }));
    const patch = { type: "merge" as const, body: { metadata: { ownerReferences } } };
    if (owners.length > 0) await cluster.patch(refOf(object), patch, { fieldManager: "backup-server" });
  }
}

export async function loseLedger(cluster: Cluster, namespace: string): Promise<void> {
  const labelSelector = "pawl.dev/ledger-part in (head,chunk)";
  for (const secret of await listAll({ cluster }, { ...SECRET, namespace }, { labelSelector }))
    await cluster.delete(refOf(secret));
}
