import * as kinds from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf, type TypeRef, withMetadata } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { objectAt, objectsAt, stringsAt } from "../../../core/primitives/json.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { renderRelease } from "../../../engine/operations/render.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { withoutServerFields } from "../../../inputs/sources/server-fields.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { type BundleObjects, type InheritedTemplate, type Installation, operatorSource } from "./operator-source.js";

// A CSV that OLM or a person made comes with no bundle, and no catalog need have it. What it has is read from the cluster.

const NAMESPACED_EXTRAS = [
  kinds.SERVICE,
  kinds.CONFIG_MAP,
  kinds.SECRET,
  kinds.SERVICE_ACCOUNT,
  kinds.ROLE,
  kinds.ROLE_BINDING,
];
const CLUSTER_EXTRAS = [kinds.CLUSTER_ROLE, kinds.CLUSTER_ROLE_BINDING];
const OLM_KEY = /^(olm\.|operators\.coreos\.com\/|operatorframework\.io\/)/;

function asShipped(live: KubeObject): KubeObject {
  const { status: _, ...object } = withoutServerFields(live);
  const own = (map: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !OLM_KEY.test(key)));
  const { labels, annotations } = object.metadata;
  return withMetadata(object, { labels: own(labels), annotations: own(annotations) });
}

/** Pawl makes the roles of a CSV's permissions itself, under names of its own. */
function isGenerated({ metadata }: KubeObject, csv: KubeObject): boolean {
  const labels = metadata.labels ?? {};
  return "olm.permissions.hash" in labels || "olm.authz.owner" in labels || metadata.name.startsWith(csv.metadata.name);
}

async function extrasOf(cluster: Cluster, csv: KubeObject): Promise<KubeObject[]> {
  const { name, namespace } = csv.metadata;
  const read = async (collection: TypeRef & { namespace?: string }): Promise<KubeObject[]> => {
    const extras: KubeObject[] = [];
    for await (const found of cluster.list(collection, { metadataOnly: true })) {
      const installer = INSTALLERS.of(found);
      const isIts = installer.tool === "olm" && installer.name === name && installer.namespace === namespace;
      const whole = isIts && !isGenerated(found, csv) ? await cluster.get(refOf(found)) : undefined;
      if (whole) extras.push(whole);
    }
    return extras;
  };
  const collections = [...NAMESPACED_EXTRAS.map((type) => ({ ...type, namespace })), ...CLUSTER_EXTRAS];
  return (await Promise.all(collections.map(read))).flat();
}

/** Only these CRDs change with the release, since they carry its certificate. */
async function convertedCrdsOf(cluster: Cluster, csv: KubeObject): Promise<KubeObject[]> {
  const names = new Set(
    objectsAt(csv, "spec", "webhookdefinitions").flatMap((webhook) => stringsAt(webhook, "conversionCRDs")),
  );
  const crds = await Promise.all([...names].map((name) => cluster.get({ ...kinds.CRD, name })));
  return crds.filter((crd) => crd !== undefined);
}

async function inheritedTemplates(
  cluster: Cluster,
  id: ReleaseId,
  installation: Installation,
): Promise<InheritedTemplate[]> {
  const { manifests } = await renderRelease(operatorSource(installation), { cluster, id, isUpgrade: true });
  const templates: InheritedTemplate[] = [];
  for (const { object } of manifests.filter((each) => kinds.isKind(each.object, kinds.DEPLOYMENT))) {
    const live = await cluster.get(refOf(object));
    const installer = live && INSTALLERS.of(live);
    const template = live && objectAt(withoutServerFields(live), "spec", "template");
    if (!template || installer?.tool !== "olm" || installer.name !== installation.csv.metadata.name) continue;
    templates.push({
      deployment: object.metadata.name,
      standsFor: digestOf(objectAt(object, "spec", "template")),
      template,
    });
  }
  return templates;
}

/** What lets a CSV become a release with nothing pruned that its bundle brought, and with no pod restarted. */
export async function findBundleObjects(
  cluster: Cluster,
  id: ReleaseId,
  installation: Omit<Installation, "bundleObjects">,
): Promise<BundleObjects> {
  const { csv } = installation;
  const objects = [...(await convertedCrdsOf(cluster, csv)), ...(await extrasOf(cluster, csv))].map(asShipped);
  return { objects, templates: await inheritedTemplates(cluster, id, { ...installation, bundleObjects: { objects } }) };
}
