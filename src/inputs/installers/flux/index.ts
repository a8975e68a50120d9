import { groupOf } from "../../../core/k8s/object.js";
import { booleanAt } from "../../../core/primitives/json.js";
import { ReadError } from "../../../core/release/cluster-reader.js";
import { type Installer, unlessServed } from "../installer.js";

const HELM_RELEASE = { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" };
const KUSTOMIZATION = { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization" };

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
  async howToStop({ kind, name = "", namespace }, cluster) {
    const type = kind === HELM_RELEASE.kind ? HELM_RELEASE : KUSTOMIZATION;
    const owner = unlessServed(type, "Flux", cluster) ?? (await cluster.get({ ...type, namespace, name }));
    if (owner instanceof ReadError) return owner;
    const isActive = owner && !booleanAt(owner, "spec", "suspend");
    return isActive ? [`flux suspend ${type.kind.toLowerCase()} ${name} -n ${namespace}`] : [];
  },
};
