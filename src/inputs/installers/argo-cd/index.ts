import { asksHelmToKeep } from "../../../core/k8s/hooks.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { booleanAt, objectAt, stringsAt } from "../../../core/primitives/json.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import type { UpgradeMethod } from "../../../core/release/upgrade-method.js";
import { type Installer, isManagedBy, prunableIn, type UpgradeScene, unlessServed } from "../installer.js";

import { APPLICATION, sourcesOf } from "./objects.js";

/** A controller that copies annotations onto what it makes copies the tracking id too, which then names another object. */
function trackedBy({ kind, metadata }: KubeObject): string | undefined {
  const id = metadata.annotations?.["argocd.argoproj.io/tracking-id"] ?? "";
  const [, application, trackedKind, trackedName] = /^([^:]+):[^:/]*\/([^:]+):[^/]*\/(.+)$/.exec(id) ?? [];
  return trackedKind === kind && trackedName === metadata.name ? application : undefined;
}

const SYNC_OPTIONS = "argocd.argoproj.io/sync-options";

function isKept({ metadata }: KubeObject): boolean {
  return /\bPrune=(false|confirm)/.test(metadata.annotations?.[SYNC_OPTIONS] ?? "");
}

function outlivesApplication(object: KubeObject): boolean {
  const options = object.metadata.annotations?.[SYNC_OPTIONS] ?? "";
  return isKind(object, CRD) || asksHelmToKeep(object) || /\bDelete=(false|confirm)/.test(options);
}

function storedOf(spec: JsonObject | undefined, { previous, uninstalls }: UpgradeScene): UpgradeMethod["stored"] {
  if (uninstalls) return previous && prunableIn(previous, outlivesApplication);
  return previous && booleanAt(spec, "syncPolicy", "automated", "prune") ? prunableIn(previous, isKept) : undefined;
}

async function upgradeMethod(scene: UpgradeScene): Promise<UpgradeMethod> {
  const { ref, cluster, declared } = scene;
  const query = { fieldSelector: `metadata.name=${ref?.name}` };
  const found = declared
    ? [declared]
    : ref?.name
      ? await cluster?.list({ ...APPLICATION, namespace: ref.namespace }, query)
      : undefined;
  const spec = found instanceof ReadError ? undefined : objectAt(found?.[0], "spec");
  const sources = sourcesOf(spec);
  const isServerSide = stringsAt(spec, "syncPolicy", "syncOptions").includes("ServerSideApply=true");
  return {
    title: "Argo CD",
    description: `an Argo CD sync, with ${isServerSide ? "server" : "client"}-side apply`,
    crds: sources.some((source) => booleanAt(source, "helm", "skipCrds")) ? "skip" : "apply",
    crdsAdvice: "Remove helm.skipCrds from the Application.",
    ...(isServerSide && {
      serverSide: { manager: "argocd-controller", forcesConflicts: true },
    }),
    recreates: ({ metadata }) => {
      const options = [metadata.annotations?.[SYNC_OPTIONS], ...stringsAt(spec, "syncPolicy", "syncOptions")].join();
      return ["Force=true", "Replace=true"].every((option) => options.includes(option));
    },
    onlyTemplates: true,
    stored: storedOf(spec, scene),
    keepAnnotation: `${SYNC_OPTIONS}=Prune=false,Delete=false`,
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
  publicName: "argocd",
  loadDeclarationReader: async () => (await import("./declarations.js")).argoDeclarations,
  findInstalled: async (survey) => (await import("./installed.js")).findApplications(survey),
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
