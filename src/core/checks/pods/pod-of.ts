import { POD } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { podTemplateOf } from "../../k8s/workload.js";
import { objectAt, objectsAt, stringAt, stringMapAt } from "../../primitives/json.js";

/** A pod as the workload's controller would make it. */
export function podOf(workload: KubeObject): KubeObject {
  const template = podTemplateOf(workload);
  const [labels, annotations] = ["labels", "annotations"].map((field) => stringMapAt(template, "metadata", field));
  const name = `${workload.metadata.name.slice(0, 40).replace(/[^a-z\d]/g, "-")}-pawl-dry-run`;
  const claims = objectsAt(workload, "spec", "volumeClaimTemplates").map((claim) =>
    stringAt(claim, "metadata", "name"),
  );
  const volumes = [
    ...objectsAt(template, "spec", "volumes").filter((volume) => !claims.includes(stringAt(volume, "name"))),
    // The controller makes these PVCs, so nothing depends on their being there.
    ...claims.map((claim) => ({ name: claim, emptyDir: {} })),
  ];
  return {
    ...POD,
    metadata: { name, namespace: workload.metadata.namespace, labels, annotations },
    spec: { ...objectAt(template, "spec"), volumes },
  };
}
