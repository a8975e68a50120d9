import type { KubeObject } from "../../../core/k8s/object.js";
import { groupOf } from "../../../core/k8s/object.js";
import { booleanAt, objectAt, stringAt } from "../../../core/primitives/json.js";
import type { ClusterReader } from "../../../core/release/cluster-reader.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import type { InstallerRef } from "../../../core/release/ownership/installer.js";
import type { UpgradeMethod } from "../../../core/release/upgrade-method.js";
import { type Installer, prunableIn, type UpgradeScene, unlessServed } from "../installer.js";

import { HELM_RELEASE, KUSTOMIZATION, releaseOfHelmRelease } from "./objects.js";

const CRD_POLICIES: Record<string, UpgradeMethod["crds"]> = { Create: "create", CreateReplace: "apply" };

const PRUNE = "kustomize.toolkit.fluxcd.io/prune";

function readHelmRelease(
  ref: InstallerRef | undefined,
  cluster: ClusterReader | undefined,
): Promise<KubeObject | ReadError | undefined> | undefined {
  return ref?.name && ref.kind === HELM_RELEASE.kind
    ? cluster?.get({ ...HELM_RELEASE, namespace: ref.namespace, name: ref.name })
    : undefined;
}

function storageNamespaceOf(helmRelease: KubeObject | ReadError | undefined): string | undefined {
  return helmRelease && !(helmRelease instanceof ReadError)
    ? releaseOfHelmRelease(helmRelease).storageNamespace
    : undefined;
}

function kustomizationMethod(declared: KubeObject, { previous, uninstalls }: UpgradeScene): UpgradeMethod {
  const isKept = ({ metadata: { labels, annotations } }: KubeObject): boolean =>
    ({ ...labels, ...annotations })[PRUNE] === "disabled";
  const prunes = uninstalls || booleanAt(declared, "spec", "prune");
  return {
    title: "Flux",
    description: `Flux's server-side apply, ${prunes ? "which prunes" : "with no pruning"}`,
    crds: "apply",
    serverSide: { manager: "kustomize-controller", forcesConflicts: true },
    stored: prunes && previous ? prunableIn(previous, isKept) : undefined,
    recreates: ({ metadata: { labels, annotations } }) =>
      booleanAt(declared, "spec", "force") ||
      /^enabled$/i.test({ ...labels, ...annotations }["kustomize.toolkit.fluxcd.io/force"] ?? ""),
    keepAnnotation: `${PRUNE}=disabled`,
  };
}

async function upgradeMethod(scene: UpgradeScene): Promise<UpgradeMethod | undefined> {
  const { kind, ref, cluster, declared } = scene;
  if (declared?.kind === KUSTOMIZATION.kind) return kustomizationMethod(declared, scene);
  if (kind !== "helm" || (ref && ref.kind !== HELM_RELEASE.kind)) return undefined;
  const owner = declared ?? (await readHelmRelease(ref, cluster));
  const { helmUpgrade } = await import("../helm/upgrade.js");
  const helm = await helmUpgrade(scene, { manager: "helm-controller", storageNamespace: storageNamespaceOf(owner) });
  const settings = objectAt(owner, "spec", "upgrade");
  const policy = stringAt(settings, "crds") ?? "Skip";
  const isRead = owner !== undefined && !(owner instanceof ReadError);
  return {
    ...helm,
    title: "Flux",
    description: `Flux's Helm upgrade, with ${isRead ? "the" : "the default"} CRD policy ${policy}`,
    crds: CRD_POLICIES[policy] ?? "skip",
    crdsAdvice: "Set spec.upgrade.crds to CreateReplace in the HelmRelease.",
    howToImport: booleanAt(settings, "disableTakeOwnership") ? helm.howToImport : undefined,
  };
}

export const flux: Installer = {
  tool: "flux",
  title: "Flux",
  noun: "Flux's",
  recognize({ metadata: { labels = {} } }) {
    for (const { apiVersion, kind } of [HELM_RELEASE, KUSTOMIZATION]) {
      const [name, namespace] = ["name", "namespace"].map((part) => labels[`${groupOf(apiVersion)}/${part}`]);
      if (name && namespace) return { kind, name, namespace };
    }
    return undefined;
  },
  prunes: true,
  usesHelm: ({ kind }) => kind === HELM_RELEASE.kind,
  upgradeMethod,
  storageNamespaceOf: async (ref, cluster) => storageNamespaceOf(await readHelmRelease(ref, cluster)),
  loadDeclarationReader: async () => (await import("./declarations.js")).fluxDeclarations,
  findInstalled: async (survey) => (await import("./installed.js")).findHelmReleases(survey),
  findChartRepositories: async (survey) => (await import("./installed.js")).findHelmRepositories(survey),
  async howToStop({ kind, name = "", namespace }, cluster) {
    const type = kind === HELM_RELEASE.kind ? HELM_RELEASE : KUSTOMIZATION;
    const owner = unlessServed(type, "Flux", cluster) ?? (await cluster.get({ ...type, namespace, name }));
    if (owner instanceof ReadError) return owner;
    const isActive = owner && !booleanAt(owner, "spec", "suspend");
    return isActive ? [`flux suspend ${type.kind.toLowerCase()} ${name} -n ${namespace}`] : [];
  },
};
