import { CRD, OLM_GROUP } from "../../../core/k8s/kinds.js";
import { type KubeObject, withMetadata } from "../../../core/k8s/object.js";
import { objectsAt, stringAt } from "../../../core/primitives/json.js";
import { releaseOf } from "../../../core/release/ownership/labels.js";
import { isQualifiedName } from "../../../core/schema/names.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { update } from "../../../io/runtime/update.js";
import { namespaceOf } from "./api.js";

/** The label by which scripts select all of one operator, cut as OLM cuts it. None if the name cannot be in a label. */
export function packageLabel(packageName: string | undefined, namespace: string): Record<string, string> {
  const key = `${OLM_GROUP}/${`${packageName}.${namespace}`.slice(0, 63).replace(/[^A-Za-z\d]+$/, "")}`;
  return packageName && isQualifiedName(key) ? { [key]: "" } : {};
}

export function hasLabels({ metadata }: KubeObject, labels: Record<string, string>): boolean {
  return Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
}

export function withLabels(object: KubeObject, labels: Record<string, string>): KubeObject {
  return withMetadata(object, { labels: { ...object.metadata.labels, ...labels } });
}

export async function addLabels(cluster: Cluster, object: KubeObject, labels: Record<string, string>): Promise<void> {
  if (!hasLabels(object, labels)) await update(cluster, object, (current) => withLabels(current, labels));
}

/** Two installs share a CRD only while their manifests of it agree, so its label is not in those. */
export async function labelOwnedCrds(cluster: Cluster, csv: KubeObject, packageName: string): Promise<void> {
  for (const owned of objectsAt(csv, "spec", "customresourcedefinitions", "owned")) {
    const name = stringAt(owned, "name");
    const crd = name && (await cluster.get({ ...CRD, name }, { metadataOnly: true }));
    if (crd && releaseOf(crd)) await addLabels(cluster, crd, packageLabel(packageName, namespaceOf(csv)));
  }
}
