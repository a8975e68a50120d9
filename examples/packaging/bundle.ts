import { type JsonObject, type KubeObject, objectsAt, permissionsOf, type Rule, stringAt } from "pawl/operator";
import { deploymentOf, type Release } from "./release.js";

const INSTALL_MODES = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"];

function installStrategyOf(release: Release): JsonObject {
  const { operator } = release;
  const accounts = Object.entries({ [operator.name]: permissionsOf(operator), ...release.accounts });
  const grants = (...scopes: ("watched" | "home" | "cluster")[]): { serviceAccountName: string; rules: Rule[] }[] =>
    accounts
      .map(([serviceAccountName, needs]) => ({ serviceAccountName, rules: scopes.flatMap((s) => needs[s] ?? []) }))
      .filter(({ rules }) => rules.length > 0);
  const { metadata, spec } = deploymentOf(release, "metadata.annotations['olm.targetNamespaces']");
  return {
    strategy: "deployment",
    spec: {
      // OLM grants these in the operator's namespace and in each that it serves.
      permissions: grants("watched", "home"),
      clusterPermissions: grants("cluster"),
      deployments: [{ name: metadata.name, label: metadata.labels, spec }],
    },
  };
}

function serviceVersionOf(release: Release): KubeObject {
  const { version, replaces, description, image, samples } = release;
  const owned = release.crds.map((crd) => ({
    name: crd.metadata.name,
    kind: stringAt(crd, "spec", "names", "kind"),
    version: objectsAt(crd, "spec", "versions")[0]?.name,
  }));
  // Pods that the operator starts find their ServiceAccounts only in its own namespace.
  const supports = (type: string): boolean => type === "OwnNamespace" || !release.accounts;
  return {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: {
      name: `${release.package}.v${version}`,
      annotations: { containerImage: image, "alm-examples": JSON.stringify(samples) },
    },
    spec: {
      displayName: release.package,
      description,
      version,
      ...(replaces && { replaces: `${release.package}.v${replaces}` }),
      installModes: INSTALL_MODES.map((type) => ({ type, supported: supports(type) })),
      customresourcedefinitions: { owned },
      install: installStrategyOf(release),
    },
  };
}

/** The release as a registry+v1 bundle: each file's document, by its path. */
export function bundleOf(release: Release): Record<string, JsonObject> {
  const facts = {
    "mediatype.v1": "registry+v1",
    "manifests.v1": "manifests/",
    "metadata.v1": "metadata/",
    "package.v1": release.package,
    "channels.v1": "stable",
    "channel.default.v1": "stable",
  };
  const annotations = Object.entries(facts).map(([key, value]) => [
    `operators.operatorframework.io.bundle.${key}`,
    value,
  ]);
  return {
    [`manifests/${release.package}.clusterserviceversion.yaml`]: serviceVersionOf(release),
    ...Object.fromEntries(release.crds.map((crd) => [`manifests/${crd.metadata.name}.yaml`, crd])),
    "metadata/annotations.yaml": { annotations: Object.fromEntries(annotations) },
  };
}
