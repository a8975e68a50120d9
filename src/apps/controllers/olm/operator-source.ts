import { CRD, CSV, DEPLOYMENT, isKind, SERVICE_ACCOUNT } from "../../../core/k8s/kinds.js";
import { type KubeObject, nameOf, refOf, withMetadata } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { withValueAt } from "../../../core/primitives/index.js";
import { type JsonObject, objectAt, objectsAt } from "../../../core/primitives/json.js";
import { ifAllowed } from "../../../core/release/cluster-reader.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { bundleSource } from "../../../inputs/sources/bundle/bundle-source.js";
import type { Located } from "../../../inputs/sources/manifests.js";
import type { RenderContext, Source } from "../../../inputs/sources/source.js";
import { noteOn, PREFIX } from "./api.js";
import type { Scope } from "./operator-group.js";
import { packageLabel, withLabels } from "./package-label.js";
import { withConfig } from "./pod-config.js";

/** A pod template that OLM made. It stands for what pawl would make, until that changes. */
export interface InheritedTemplate {
  deployment: string;
  /** Of pawl's own rendering at the time of the takeover. */
  standsFor: string;
  template: JsonObject;
}

/** What a CSV is installed with. */
export interface BundleObjects {
  /** The bundle's CRDs and other objects. */
  objects: KubeObject[];
  templates?: InheritedTemplate[];
}

export interface Installation {
  csv: KubeObject;
  bundleObjects: BundleObjects;
  scope: Scope;
  config: JsonObject;
}

/** What the controller and kubectl note on a CSV would reach the pods, and restart them. */
function renderedPartOf(csv: KubeObject, { group }: Scope, bundleObjects: BundleObjects): JsonObject {
  const isNote = (key: string): boolean =>
    key.startsWith(PREFIX) || /^olm\.(operatorNamespace|targetNamespaces)$|^kubectl\./.test(key);
  const annotations = Object.entries(csv.metadata.annotations ?? {}).filter(([key]) => !isNote(key));
  const { replaces: _, ...spec } = objectAt(csv, "spec") ?? {};
  // A CSV that came without a bundle leaves its CRDs to whoever made them, and needs them like any other.
  const apis = objectAt(spec, "customresourcedefinitions");
  const isShipped = ({ name }: JsonObject): boolean =>
    bundleObjects.objects.some((object) => isKind(object, CRD) && object.metadata.name === name);
  const owned = objectsAt(apis, "owned");
  const required = [...objectsAt(apis, "required"), ...owned.filter((item) => !isShipped(item))];
  return {
    ...CSV,
    metadata: {
      name: csv.metadata.name,
      annotations: { ...Object.fromEntries(annotations), "olm.operatorGroup": group },
    },
    spec: { ...spec, customresourcedefinitions: { owned: owned.filter(isShipped), required } },
  };
}

function asDeployed(
  deployment: KubeObject,
  { csv, config, bundleObjects }: Installation,
  namespace: string,
): KubeObject {
  const { name } = csv.metadata;
  const named = withConfig(withConfig(deployment, config), { env: [{ name: "OPERATOR_CONDITION_NAME", value: name }] });
  const owner = { "olm.owner": name, "olm.owner.kind": CSV.kind, "olm.owner.namespace": namespace };
  const isLabelValue = name.length <= 63;
  const labelled = withMetadata(named, { labels: { ...named.metadata.labels, ...(isLabelValue && owner) } });
  const inherited = bundleObjects.templates?.find((each) => each.deployment === deployment.metadata.name);
  const stands = inherited?.standsFor === digestOf(objectAt(labelled, "spec", "template"));
  return inherited && stands ? withValueAt(labelled, ["spec", "template"], inherited.template) : labelled;
}

/** Deleting a CSV keeps its CRDs, even those that have no objects. */
function asKept(crd: KubeObject): KubeObject {
  return withMetadata(crd, { annotations: { ...crd.metadata.annotations, "helm.sh/resource-policy": "keep" } });
}

/** As under OLM, an account that someone else has made is used as it is, and outlives the operator. */
async function isAnothersAccount(object: KubeObject, { id, cluster }: RenderContext): Promise<boolean> {
  const live = isKind(object, SERVICE_ACCOUNT)
    ? ifAllowed(await cluster?.get({ ...refOf(object), namespace: id.namespace }))
    : undefined;
  return live !== undefined && !belongsTo(live, id) && INSTALLERS.of(live).tool !== "olm";
}

/** A CSV in a cluster, as a source for the engine. */
export function operatorSource(installation: Installation): Source {
  const { csv, bundleObjects, scope, config } = installation;
  const { name } = csv.metadata;
  const located = (value: unknown, file: string): Located => ({ file, value, line: 1, lineOf: () => 1 });
  const documents = [
    located(renderedPartOf(csv, scope, bundleObjects), name),
    ...bundleObjects.objects.map((object) => located(object, `${name}/${nameOf(object)}`)),
  ];
  const bundle = bundleSource(name, { documents }, { watchNamespaces: scope.targets });
  return {
    kind: bundle.kind,
    digest: digestOf([bundle.digest, config]),
    async render(context) {
      const release = await bundle.render(context);
      const isForeign = await Promise.all(release.manifests.map(({ object }) => isAnothersAccount(object, context)));
      const finished = (object: KubeObject): KubeObject => {
        if (isKind(object, CRD)) return asKept(object);
        const { namespace } = context.id;
        const labelled = withLabels(object, packageLabel(noteOn(csv, "package"), namespace));
        return isKind(object, DEPLOYMENT) ? asDeployed(labelled, installation, namespace) : labelled;
      };
      return {
        ...release,
        manifests: release.manifests
          .filter((_, index) => !isForeign[index])
          .map((manifest) => ({ ...manifest, object: finished(manifest.object) })),
      };
    },
  };
}
