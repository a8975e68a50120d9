import { isPawlsManager, type KubeObject, type ManagedFieldsEntry, withMetadata } from "../../k8s/object.js";
import { valueAt } from "../../primitives/json.js";
import { isInstallerManager } from "./field-ownership.js";
import { Installers } from "./installer.js";
import { RELEASE_LABEL } from "./labels.js";
import { isRestorer } from "./restored.js";

const ARGO_CD_SYNC = /^argocd(-application)?-controller$/;

/** The labels or annotations that another than pawl has set. */
function setByOthers({ metadata }: KubeObject, field: "labels" | "annotations"): Record<string, string> {
  const others = (metadata.managedFields ?? []).filter(({ manager = "" }) => !isPawlsManager(manager));
  const isTheirs = (key: string): boolean =>
    key !== RELEASE_LABEL && others.some(({ fieldsV1 }) => valueAt(fieldsV1, "f:metadata", `f:${field}`, `f:${key}`));
  return Object.fromEntries(Object.entries(metadata[field] ?? {}).filter(([key]) => isTheirs(key)));
}

/** An operator that is called `helm-operator` only updates. An installer applies, and more than metadata. */
function installs({ manager = "", operation, subresource, fieldsV1 = {} }: ManagedFieldsEntry): boolean {
  if (subresource) return false;
  if (ARGO_CD_SYNC.test(manager)) return true;
  return (
    operation === "Apply" && isInstallerManager(manager) && Object.keys(fieldsV1).some((key) => key !== "f:metadata")
  );
}

/** The installer that has since taken an object of a release. None of them removes pawl's labels. */
export function takerOf(live: KubeObject, installers: Installers): string | undefined {
  const others = (live.metadata.managedFields ?? []).filter(({ manager = "" }) => !isPawlsManager(manager));
  if (others.length === 0) return undefined;
  const marks = { labels: setByOthers(live, "labels"), annotations: setByOthers(live, "annotations") };
  const installer = installers.of(withMetadata(live, { ...marks, ownerReferences: [], managedFields: others }));
  // Pawl sets OLM's marks itself where it serves OLM's API, and after a restore it no longer holds them.
  const isOwnMark = installer.tool === "olm" && (others.some(isRestorer) || !marks.labels["olm.owner"]);
  if (installer.name && !isOwnMark) return installers.describe(installer);
  const manager = others.find(installs)?.manager;
  return manager && `the installer "${manager}"`;
}
