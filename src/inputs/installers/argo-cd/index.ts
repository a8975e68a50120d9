import type { KubeObject } from "../../../core/k8s/object.js";
import { booleanAt, objectAt, objectsAt, stringsAt } from "../../../core/primitives/json.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import type { UpgradeMethod } from "../../../core/release/upgrade-method.js";
import { type Installer, isManagedBy, type UpgradeScene, unlessServed } from "../installer.js";

const APPLICATION = { apiVersion: "argoproj.io/v1alpha1", kind: "Application" };

/** A controller that copies annotations onto what it makes copies the tracking id too, which then names another object. */
function trackedBy({ kind, metadata }: KubeObject): string | undefined {
  const id = metadata.annotations?.["argocd.argoproj.io/tracking-id"] ?? "";
  const [, application, trackedKind, trackedName] = /^([^:]+):[^:/]*\/([^:]+):[^/]*\/(.+)$/.exec(id) ?? [];
  return trackedKind === kind && trackedName === metadata.name ? application : undefined;
}

async function upgradeMethod({ ref, cluster }: UpgradeScene): Promise<UpgradeMethod> {
  const query = { fieldSelector: `metadata.name=${ref?.name}` };
  const found = ref?.name ? await cluster?.list({ ...APPLICATION, namespace: ref.namespace }, query) : undefined;
  const spec = found instanceof ReadError ? undefined : objectAt(found?.[0], "spec");
  const sources = [objectAt(spec, "source"), ...objectsAt(spec, "sources")];
  const isServerSide = stringsAt(spec, "syncPolicy", "syncOptions").includes("ServerSideApply=true");
  return {
    title: "Argo CD",
    description: `an Argo CD sync, with ${isServerSide ? "server" : "client"}-side apply`,
    crds: sources.some((source) => booleanAt(source, "helm", "skipCrds")) ? "skip" : "apply",
    crdsAdvice: "Remove helm.skipCrds from the Application.",
    ...(isServerSide && {
      serverSide: { manager: "argocd-controller", forcesConflicts: true },
    }),
    onlyTemplates: true,
  };
}

export const argoCd: Installer = {
  tool: "argo-cd",
  title: "Argo CD",
  noun: "the Argo CD Application",
  recognize(live) {
    const { labels = {} } = live.metadata;
    const writes = isManagedBy(live, /^argocd/);
    // Argo CD's default label is one that most charts set too, so it counts only where Argo CD wrote the object.
    const application =
      trackedBy(live) ??
      labels["argocd.argoproj.io/instance"] ??
      (writes ? labels["app.kubernetes.io/instance"] : undefined);
    if (!application) return writes ? {} : undefined;
    // An Application in Argo CD's own namespace is named without that.
    const [namespace, name] = application.split("_");
    return name ? { name, namespace } : { name: application };
  },
  prunes: true,
  upgradeMethod,
  /** An Application that syncs only by hand counts too: its next sync undoes the upgrade. */
  async howToStop({ name, namespace }, cluster) {
    const unseen = unlessServed(APPLICATION, "Argo CD", cluster);
    if (unseen || !name) return unseen ?? new ReadError("the objects do not name their Application");
    const query = { metadataOnly: true, fieldSelector: `metadata.name=${name}` };
    const found = await cluster.list({ ...APPLICATION, namespace }, query);
    if (found instanceof ReadError) return found;
    return found.map(({ metadata }) => `argocd app delete ${metadata.namespace}/${name} --cascade=false`);
  },
};
