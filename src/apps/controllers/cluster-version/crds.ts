import { CLUSTER_OPERATOR_CRD, conditionColumn } from "../../../core/k8s/cluster-operator.js";
import { CLUSTER_OPERATOR, CLUSTER_VERSION, CRD } from "../../../core/k8s/kinds.js";
import { groupOf, type KubeObject, versionOf } from "../../../core/k8s/object.js";
import { CLUSTER_VERSION_NAME } from "../../../core/release/cluster-version.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { fields, installCrds, OPEN, TEXT, TEXTS } from "../crds.js";

const FLAG = { type: "boolean" };
const OVERRIDE = fields({ group: TEXT, kind: TEXT, namespace: TEXT, name: TEXT, unmanaged: FLAG }, ["kind", "name"]);

const SPEC = fields({
  clusterID: TEXT,
  channel: TEXT,
  upstream: TEXT,
  desiredUpdate: { ...fields({ version: TEXT, image: TEXT, force: FLAG, architecture: TEXT }), nullable: true },
  capabilities: fields({ baselineCapabilitySet: TEXT, additionalEnabledCapabilities: TEXTS }),
  overrides: { type: "array", items: OVERRIDE },
  signatureStores: { type: "array", items: fields({ url: TEXT }, ["url"]) },
});

const group = groupOf(CLUSTER_VERSION.apiVersion);

const CLUSTER_VERSION_CRD: KubeObject = {
  ...CRD,
  metadata: { name: `clusterversions.${group}` },
  spec: {
    group,
    scope: "Cluster",
    names: { kind: CLUSTER_VERSION.kind, plural: "clusterversions" },
    versions: [
      {
        name: versionOf(CLUSTER_VERSION.apiVersion),
        served: true,
        storage: true,
        schema: {
          openAPIV3Schema: {
            type: "object",
            properties: {
              metadata: { type: "object", properties: { name: { ...TEXT, enum: [CLUSTER_VERSION_NAME] } } },
              spec: SPEC,
              status: OPEN,
            },
          },
        },
        subresources: { status: {} },
        additionalPrinterColumns: [
          { name: "Version", type: "string", jsonPath: '.status.history[?(@.state=="Completed")].version' },
          conditionColumn("Available", "Available"),
          conditionColumn("Progressing", "Progressing"),
          conditionColumn("Since", "Progressing", "lastTransitionTime"),
          conditionColumn("Status", "Progressing", "message"),
        ],
      },
    ],
  },
};

export function ensureCrds(cluster: Cluster): Promise<void> {
  const crds = [CLUSTER_VERSION_CRD, CLUSTER_OPERATOR_CRD];
  return installCrds(cluster, crds, [CLUSTER_VERSION, CLUSTER_OPERATOR], "it is not the one that pawl knows");
}
