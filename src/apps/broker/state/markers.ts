import { CONFIG_MAP } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { stringAt } from "../../../core/primitives/json.js";
import { releaseOf } from "../../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../../core/release/release.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { type BrokerRecord, instanceName, recordName } from "./records.js";
import { INSTANCE_LABEL, type Store } from "./store.js";

const BROKER_LABEL = "pawl.dev/broker";
const RECORD_LABEL = "pawl.dev/broker-record";

/** A ConfigMap in each of the broker's releases, by which one is found whose record has been lost. */
export interface Marker {
  release: ReleaseId;
  recordName: string;
  instanceId: string;
  serviceId: string;
  planName: string;
  /** Whether it is the instance's own release, which holds its data. */
  isInstance: boolean;
  createdAt?: string;
}

function nameFor({ name }: ReleaseId): string {
  return `pawl-broker.${name}`;
}

export function markerFor(record: BrokerRecord, release: ReleaseId, brokerNamespace: string): KubeObject {
  const { instanceId, serviceId } = record;
  const labels = {
    [BROKER_LABEL]: brokerNamespace,
    [RECORD_LABEL]: recordName(record),
    [INSTANCE_LABEL]: instanceName(instanceId),
  };
  const isInstance = record.kind === "instance" && record.release.name === release.name;
  const about = isInstance
    ? { role: "instance", planName: (record.wanted ?? record.attributes).planName }
    : { role: "action" };
  return { ...CONFIG_MAP, metadata: { name: nameFor(release), labels }, data: { instanceId, serviceId, ...about } };
}

/** Those of one instance, or of all. */
export async function listMarkers({ cluster, namespace }: Store, instanceId?: string): Promise<Marker[]> {
  const ofOne = instanceId === undefined ? "" : `,${INSTANCE_LABEL}=${instanceName(instanceId)}`;
  const markers: Marker[] = [];
  for await (const object of cluster.list(CONFIG_MAP, { labelSelector: `${BROKER_LABEL}=${namespace}${ofOne}` })) {
    const release = releaseOf(object);
    // Whoever may write ConfigMaps in one namespace must not be able to point the broker at another.
    if (!release || release.namespace !== object.metadata.namespace || nameFor(release) !== object.metadata.name)
      continue;
    const text = (key: string): string => stringAt(object, "data", key) ?? "";
    markers.push({
      release,
      recordName: object.metadata.labels?.[RECORD_LABEL] ?? "",
      instanceId: text("instanceId"),
      serviceId: text("serviceId"),
      planName: text("planName"),
      isInstance: text("role") === "instance",
      createdAt: object.metadata.creationTimestamp,
    });
  }
  return markers;
}

export async function isMarked(cluster: Cluster, release: ReleaseId): Promise<boolean> {
  const ref = { ...CONFIG_MAP, namespace: release.namespace, name: nameFor(release) };
  return (await cluster.get(ref, { metadataOnly: true })) !== undefined;
}
