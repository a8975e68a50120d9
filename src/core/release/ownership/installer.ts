import { groupOf, type KubeObject } from "../../k8s/object.js";
import { CSV, OLM_GROUP } from "../../k8s/olm.js";
import { isWorkload } from "../../k8s/workload.js";
import { releaseOf } from "./labels.js";

/**
 * The tool that installed an object. A name is absent where the object does not record it, as on a CRD from a
 * chart's `crds/`.
 */
export type Installer =
  | { tool: "pawl"; name: string; namespace: string }
  /** `name` is the release's. */
  | { tool: "helm"; name?: string; namespace?: string }
  /** `name` is the ClusterServiceVersion's. */
  | { tool: "olm"; name?: string; namespace?: string }
  /** `name` is the ClusterExtension's. */
  | { tool: "olm-v1"; name: string }
  | { tool: "flux"; kind: "Kustomization" | "HelmRelease"; name: string; namespace: string }
  /** `name` is the Application's. It has no `namespace` if it stands in Argo CD's own. */
  | { tool: "argo-cd"; name?: string; namespace?: string }
  /** `name` is the value of kapp's app label. */
  | { tool: "kapp"; name: string }
  | { tool: "kubectl" }
  | { tool: "unknown" };

type Reader = (live: KubeObject) => Installer | undefined;

function isManagedBy({ metadata }: KubeObject, pattern: RegExp): boolean {
  return (
    metadata.managedFields?.some(({ manager = "", subresource }) => !subresource && pattern.test(manager)) ?? false
  );
}

function ownerNamed({ metadata }: KubeObject, group: string, kind: string): string | undefined {
  return metadata.ownerReferences?.find((owner) => owner.kind === kind && groupOf(owner.apiVersion) === group)?.name;
}

const byPawl: Reader = (live) => {
  const release = releaseOf(live);
  return release && { tool: "pawl", ...release };
};

const byOlmV1: Reader = (live) => {
  const { labels = {} } = live.metadata;
  const name =
    labels["olm.operatorframework.io/owner-name"] ?? ownerNamed(live, "olm.operatorframework.io", "ClusterExtension");
  return name ? { tool: "olm-v1", name } : undefined;
};

const byOlm: Reader = (live) => {
  const { labels = {}, annotations = {}, namespace } = live.metadata;
  if (labels["olm.owner"] && (labels["olm.owner.kind"] ?? "ClusterServiceVersion") === "ClusterServiceVersion") {
    return { tool: "olm", name: labels["olm.owner"], namespace: labels["olm.owner.namespace"] ?? namespace };
  }
  const owner = ownerNamed(live, OLM_GROUP, CSV.kind);
  if (owner) return { tool: "olm", name: owner, namespace };
  // A CRD has no owner, since it outlives its operator.
  const alongside = Object.keys(annotations).find((key) => key.startsWith("operatorframework.io/installed-alongside-"));
  const [home, name] = (alongside ? annotations[alongside] : undefined)?.split("/") ?? [];
  if (home && name) return { tool: "olm", name, namespace: home };
  const isMarked = "olm.managed" in labels || Object.keys(labels).some((key) => key.startsWith(`${OLM_GROUP}/`));
  return isMarked ? { tool: "olm" } : undefined;
};

const byFlux: Reader = ({ metadata: { labels = {} } }) => {
  for (const [prefix, kind] of [
    ["helm", "HelmRelease"],
    ["kustomize", "Kustomization"],
  ] as const) {
    const [name, namespace] = ["name", "namespace"].map((part) => labels[`${prefix}.toolkit.fluxcd.io/${part}`]);
    if (name && namespace) return { tool: "flux", kind, name, namespace };
  }
  return undefined;
};

/** A controller that copies annotations onto what it makes copies the tracking id too, which then names another object. */
function trackedBy({ kind, metadata }: KubeObject): string | undefined {
  const id = metadata.annotations?.["argocd.argoproj.io/tracking-id"] ?? "";
  const [, application, trackedKind, trackedName] = /^([^:]+):[^:/]*\/([^:]+):[^/]*\/(.+)$/.exec(id) ?? [];
  return trackedKind === kind && trackedName === metadata.name ? application : undefined;
}

const byArgoCd: Reader = (live) => {
  const { labels = {} } = live.metadata;
  const writes = isManagedBy(live, /^argocd/);
  // Argo CD's default label is one that most charts set too, so it counts only where Argo CD wrote the object.
  const application =
    trackedBy(live) ??
    labels["argocd.argoproj.io/instance"] ??
    (writes ? labels["app.kubernetes.io/instance"] : undefined);
  if (!application) return writes ? { tool: "argo-cd" } : undefined;
  const [first, second] = application.split("_");
  return second ? { tool: "argo-cd", name: second, namespace: first } : { tool: "argo-cd", name: application };
};

const byHelm: Reader = (live) => {
  // `app.kubernetes.io/managed-by: Helm` proves nothing: `helm template` prints it too.
  const { annotations = {} } = live.metadata;
  const name = annotations["meta.helm.sh/release-name"];
  if (name) return { tool: "helm", name, namespace: annotations["meta.helm.sh/release-namespace"] };
  return isManagedBy(live, /^helm$/i) ? { tool: "helm" } : undefined;
};

const byKapp: Reader = ({ metadata }) => {
  const name = metadata.labels?.["kapp.k14s.io/app"];
  return name ? { tool: "kapp", name } : undefined;
};

const byKubectl: Reader = (live) =>
  live.metadata.annotations?.["kubectl.kubernetes.io/last-applied-configuration"] !== undefined ||
  isManagedBy(live, /^(?:kubectl(?:-client-side-apply|-create|-replace)?|oc)$/)
    ? { tool: "kubectl" }
    : undefined;

/** A tool comes before those that it works through: Flux and OLM v1 leave Helm's marks, and Argo CD kubectl's. */
const READERS = [byPawl, byOlmV1, byOlm, byFlux, byArgoCd, byHelm, byKapp, byKubectl];

/** Who installed a live object. Its metadata is enough. */
export function installerOf(live: KubeObject): Installer {
  for (const read of READERS) {
    const installer = read(live);
    if (installer) return installer;
  }
  return { tool: "unknown" };
}

/** `the Helm release shop in web`. Equal for the objects of one installation. */
export function describeInstaller(installer: Installer): string {
  const named = (what: string, nameless: string): string => {
    if (!("name" in installer) || !installer.name) return nameless;
    return `${what} ${installer.name}${"namespace" in installer && installer.namespace ? ` in ${installer.namespace}` : ""}`;
  };
  switch (installer.tool) {
    case "pawl":
      return named("the pawl release", "pawl");
    case "helm":
      return named("the Helm release", "Helm");
    case "olm":
      return named("OLM's ClusterServiceVersion", "OLM");
    case "olm-v1":
      return named("OLM's ClusterExtension", "OLM");
    case "flux":
      return named(`Flux's ${installer.kind}`, "Flux");
    case "argo-cd":
      return named("the Argo CD Application", "Argo CD");
    case "kapp":
      return named("the kapp app with the label", "kapp");
    case "kubectl":
      return "kubectl";
    case "unknown":
      return "an unknown installer";
  }
}

/** An installer that an adoption retires, and whose other objects it prunes. */
export type ListingInstaller = Installer & { name: string; namespace: string };

export function keepsList(installer: Installer): installer is ListingInstaller {
  return (installer.tool === "helm" || installer.tool === "olm") && !!installer.name && !!installer.namespace;
}

/** Whether a release in `home` succeeds the installation of which it ships `overlap`. A common CRD is no proof. */
export function isSucceededBy(installer: ListingInstaller, home: string, overlap: readonly KubeObject[]): boolean {
  return installer.namespace === home || overlap.some(isWorkload);
}
