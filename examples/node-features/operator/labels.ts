import { type Cluster, type KubeObject, objectAt, type Selection } from "pawl/operator";
import { type Discovery, type Features, LABEL_PREFIX } from "../api.js";

export const NODES: Selection = { apiVersion: "v1", kind: "Node", clusterWide: true, metadataOnly: true };

/**
 * Gives the node these labels for this Discovery, and no others. Each Discovery applies as a field manager of its own,
 * so the server knows whose a label is: it drops those that are left out, unless someone else also sets them.
 */
export async function setLabels(
  cluster: Cluster,
  discovery: Discovery,
  node: KubeObject,
  features: Features,
): Promise<void> {
  const fieldManager = `node-features-${discovery.metadata.uid}`;
  const { name, uid, labels: present = {}, managedFields = [] } = node.metadata;
  const fields = managedFields.find(({ manager }) => manager === fieldManager)?.fieldsV1;
  const owned = Object.keys(objectAt(fields, "f:metadata", "f:labels") ?? {});
  const wanted = Object.entries(features).map(([feature, value]) => [`${LABEL_PREFIX}${feature}`, value] as const);
  const isSet = wanted.every(([label, value]) => present[label] === value && owned.includes(`f:${label}`));
  if (isSet && owned.length === wanted.length) return;

  const metadata = { name, uid, ...(wanted.length > 0 && { labels: Object.fromEntries(wanted) }) };
  await cluster.apply({ apiVersion: "v1", kind: "Node", metadata }, { fieldManager, force: true });
}
