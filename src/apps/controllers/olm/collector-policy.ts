import { CSV, DEPLOYMENT } from "../../../core/k8s/kinds.js";
import { groupOf, type KubeObject, versionOf } from "../../../core/k8s/object.js";
import { jsonEqual } from "../../../core/primitives/json.js";
import { RELEASE_LABEL } from "../../../core/release/ownership/labels.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import type { Selection } from "../../../io/runtime/informer.js";
import { applyUnless } from "../guarded-apply.js";

// When a CSV is deleted in the foreground, the garbage collector deletes what it owns at once, whatever finalizers
// either has. That would end the operator before its webhooks and resources, so admission refuses it.

const apiVersion = "admissionregistration.k8s.io/v1";
const name = "pawl-csv-deployments";

/** It has an account of its own only where the controller manager gives each controller one. */
const COLLECTORS = ["system:serviceaccount:kube-system:generic-garbage-collector", "system:kube-controller-manager"];

// The server's defaults are written out, so that what is stored compares equal.
const POLICY: KubeObject = {
  apiVersion,
  kind: "ValidatingAdmissionPolicy",
  metadata: { name },
  spec: {
    failurePolicy: "Fail",
    matchConstraints: {
      matchPolicy: "Equivalent",
      namespaceSelector: {},
      objectSelector: { matchExpressions: [{ key: RELEASE_LABEL, operator: "Exists" }] },
      resourceRules: [
        {
          apiGroups: [groupOf(DEPLOYMENT.apiVersion)],
          apiVersions: [versionOf(DEPLOYMENT.apiVersion)],
          resources: ["deployments"],
          operations: ["DELETE"],
          scope: "Namespaced",
        },
      ],
    },
    matchConditions: [
      { name: "by-the-garbage-collector", expression: `request.userInfo.username in ${JSON.stringify(COLLECTORS)}` },
      {
        name: "owned-by-a-csv",
        expression: `oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "${CSV.kind}")`,
      },
    ],
    validations: [
      {
        // The namespace controller may have the same name.
        expression: 'namespaceObject.status.phase == "Terminating"',
        message: "pawl removes this Deployment itself, when it uninstalls the operator",
      },
    ],
  },
};

const BINDING: KubeObject = {
  apiVersion,
  kind: "ValidatingAdmissionPolicyBinding",
  metadata: { name },
  spec: { policyName: name, validationActions: ["Deny"] },
};

export const COLLECTOR_POLICY: Selection[] = [POLICY, BINDING].map(({ kind }) => ({
  apiVersion,
  kind,
  clusterWide: true,
  fieldSelector: `metadata.name=${name}`,
  metadataOnly: true,
}));

export async function ensureCollectorPolicy(cluster: Cluster): Promise<void> {
  for (const object of [POLICY, BINDING])
    await applyUnless(cluster, object, (present) => jsonEqual(present.spec, object.spec));
}

/** False where there can be none: before Kubernetes 1.30, or without the right to make it. */
export async function installCollectorPolicy(cluster: Cluster): Promise<boolean> {
  if (!(await cluster.discover()).find(POLICY)) return false;
  try {
    await ensureCollectorPolicy(cluster);
    return true;
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}
