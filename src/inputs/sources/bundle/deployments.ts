import { DEPLOYMENT } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { withValueAt } from "../../../core/primitives/index.js";
import { type JsonObject, objectsAt } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import type { Field } from "./field.js";
import { formatTargets, type Targets } from "./install-modes.js";

export const TARGETS_ANNOTATION = "olm.targetNamespaces";
export const POD_ANNOTATIONS = ["spec", "template", "metadata", "annotations"] as const;
const POD_SPEC = ["spec", "template", "spec"] as const;

/** Where controller-runtime and the generic API server look for their certificate. */
const CERTIFICATE_VOLUMES = [
  { name: "apiservice-cert", mountPath: "/apiserver.local.config/certificates", stem: "apiserver" },
  { name: "webhook-cert", mountPath: "/tmp/k8s-webhook-server/serving-certs", stem: "tls" },
];

/** One item of the CSV's `deployments`. */
export function deploymentOf(entry: Field, csv: Field, namespace: string, targets: Targets): Manifest {
  const [name, labels] = [entry.at("name").requiredText(), entry.at("label").textMap()];
  const pod = entry.at(...POD_SPEC);
  const containers = pod.at("containers").items();
  if (containers.length === 0) throw pod.at("containers").error("is missing");
  // These lists are rewritten for a serving Deployment, which would hide a wrong type from the server.
  for (const list of [pod.at("volumes"), ...containers.map((container) => container.at("volumeMounts"))]) {
    for (const item of list.items()) item.at("name").requiredText();
  }
  const { "kubectl.kubernetes.io/last-applied-configuration": _, ...inherited } = csv
    .at("metadata", "annotations")
    .textMap();
  const annotations = {
    ...entry.at(...POD_ANNOTATIONS).textMap(),
    ...inherited,
    [TARGETS_ANNOTATION]: formatTargets(targets),
    "olm.operatorNamespace": namespace,
  };
  const spec = { ...entry.at("spec").map(), revisionHistoryLimit: 1 };
  const object = withValueAt({ ...DEPLOYMENT, metadata: { name, labels }, spec }, POD_ANNOTATIONS, annotations);
  return entry.yields(object, [
    [["spec"], entry.at("spec")],
    [["metadata", "name"], entry.at("name")],
    [["metadata", "labels"], entry.at("label")],
  ]);
}

/** As in OLM, the first mount with the same name or path decides: the former stays, the latter is replaced. */
function withMount(container: JsonObject, mount: { name: string; mountPath: string }): JsonObject {
  const mounts = objectsAt(container, "volumeMounts");
  const conflicting = mounts.find(({ name, mountPath }) => name === mount.name || mountPath === mount.mountPath);
  if (conflicting?.name === mount.name) return container;
  return {
    ...container,
    volumeMounts: conflicting ? mounts.with(mounts.indexOf(conflicting), mount) : [...mounts, mount],
  };
}

/** Every item keeps its index, so that its line can still be found. A new `fingerprint` restarts the pods. */
export function withCertificateMounted(deployment: KubeObject, secretName: string, fingerprint: string): KubeObject {
  let volumes = objectsAt(deployment, ...POD_SPEC, "volumes");
  let containers = objectsAt(deployment, ...POD_SPEC, "containers");
  for (const { name, mountPath, stem } of CERTIFICATE_VOLUMES) {
    const items = ["crt", "key"].map((suffix) => ({ key: `tls.${suffix}`, path: `${stem}.${suffix}` }));
    const volume = { name, secret: { secretName, items } };
    const index = volumes.findIndex((each) => each.name === name);
    volumes = index === -1 ? [...volumes, volume] : volumes.with(index, volume);
    containers = containers.map((container) => withMount(container, { name, mountPath }));
  }
  const withVolumes = withValueAt(deployment, [...POD_SPEC, "volumes"], volumes);
  const withMounts = withValueAt(withVolumes, [...POD_SPEC, "containers"], containers);
  return withValueAt(withMounts, [...POD_ANNOTATIONS, "pawl.dev/certificate-hash"], fingerprint);
}
