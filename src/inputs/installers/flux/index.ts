import { groupOf } from "../../../core/k8s/object.js";
import { booleanAt, objectAt, stringAt } from "../../../core/primitives/json.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import type { UpgradeMethod } from "../../../core/release/upgrade-method.js";
import { type Installer, type UpgradeScene, unlessServed } from "../installer.js";

const HELM_RELEASE = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" };
const KUSTOMIZATION = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization" };

const CRD_POLICIES: Record<string, UpgradeMethod["crds"]> = { Create: "create", CreateReplace: "apply" };

async function upgradeMethod(scene: UpgradeScene): Promise<UpgradeMethod | undefined> {
  const { kind, ref, cluster } = scene;
  if (kind !== "helm" || (ref && ref.kind !== HELM_RELEASE.kind)) return undefined;
  const [helm, owner] = await Promise.all([
    import("../helm/upgrade.js").then(({ helmUpgrade }) => helmUpgrade(scene, { manager: "helm-controller" })),
    ref?.name ? cluster?.get({ ...HELM_RELEASE, namespace: ref.namespace, name: ref.name }) : undefined,
  ]);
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
  async howToStop({ kind, name = "", namespace }, cluster) {
    const type = kind === HELM_RELEASE.kind ? HELM_RELEASE : KUSTOMIZATION;
    const owner = unlessServed(type, "Flux", cluster) ?? (await cluster.get({ ...type, namespace, name }));
    if (owner instanceof ReadError) return owner;
    const isActive = owner && !booleanAt(owner, "spec", "suspend");
    return isActive ? [`flux suspend ${type.kind.toLowerCase()} ${name} -n ${namespace}`] : [];
  },
};
