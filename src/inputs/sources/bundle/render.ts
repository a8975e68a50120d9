import { crdShape } from "../../../core/k8s/crd.js";
import { API_SERVICE, CLUSTER_ROLE, CRD, isKind, ROLE, SERVICE_ACCOUNT } from "../../../core/k8s/kinds.js";
import { groupOf, type KubeObject, keyOf, refOf, versionOf } from "../../../core/k8s/object.js";
import { isBinding } from "../../../core/k8s/rbac.js";
import { formatOrigin, groupBy, withValueAt } from "../../../core/primitives/index.js";
import { jsonEqual, listAt, stringAt } from "../../../core/primitives/json.js";
import { ifAllowed } from "../../../core/release/cluster-reader.js";
import type { Finding } from "../../../core/release/finding.js";
import { placeObject } from "../../../core/release/placement.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import type { RenderContext } from "../source.js";
import type { BundleContents } from "./contents.js";
import { deploymentOf, POD_ANNOTATIONS, TARGETS_ANNOTATION } from "./deployments.js";
import { chooseTargets, formatTargets, type Targets } from "./install-modes.js";
import { generatedName } from "./names.js";
import { bindingOf, permissionManifests } from "./permissions.js";
import { type Endpoint, OWN_CERTIFICATE, withServing } from "./serving.js";
import { admissionManifests, withConversions } from "./webhooks.js";

/** What an extension API server needs in order to leave authentication and authorization to the main one. */
const DELEGATION_ROLES = {
  "auth-delegator": { ...CLUSTER_ROLE, name: "system:auth-delegator" },
  "auth-reader": { ...ROLE, namespace: "kube-system", name: "extension-apiserver-authentication-reader" },
};

function manifestsOf({ definition, service, caBundle, account }: Endpoint, id: ReleaseId): Manifest[] {
  const [group, version] = [definition.at("group").requiredText(), definition.at("version").requiredText()];
  const apiService = {
    ...API_SERVICE,
    metadata: { name: `${version}.${group}`, annotations: OWN_CERTIFICATE },
    spec: { group, version, groupPriorityMinimum: 2000, versionPriority: 15, service, caBundle },
  };
  const bindings = Object.entries(DELEGATION_ROLES).map(([purpose, role]) =>
    bindingOf(generatedName(id, id.name, account.name, purpose), role, account),
  );
  return [apiService, ...bindings].map((object) => definition.yields(object));
}

/** A CSV has a definition for each kind, so several may stand for one APIService. */
function apiServiceManifests(endpoints: readonly Endpoint[], id: ReleaseId): Manifest[] {
  const all = endpoints.flatMap((endpoint) => manifestsOf(endpoint, id));
  return all.filter((each) => each === all.find(({ object }) => keyOf(object) === keyOf(each.object)));
}

/** A bundle cannot know where it will be installed, so a namespace that its objects name counts for nothing. */
function movedHome(manifest: Manifest, releaseNamespace: string): Manifest {
  let object = placeObject(manifest.object, releaseNamespace, false);
  for (const [index, subject] of listAt(isBinding(object) ? object : undefined, "subjects").entries()) {
    if (stringAt(subject, "kind") === "ServiceAccount" && !stringAt(subject, "namespace")) {
      object = withValueAt(object, ["subjects", index, "namespace"], releaseNamespace);
    }
  }
  return { ...manifest, object };
}

function replacedNote({ object, origin }: Manifest): Finding {
  return {
    rule: "object-skipped",
    severity: "info",
    object: refOf(object),
    message: "is not installed as written: the CSV yields an object of the same name, which replaces it",
    remedy: "Remove it from the bundle, or rename it.",
    origin,
  };
}

/** The stable API version supersedes a beta, and an object supersedes its copy, which may lack labels or annotations. */
function supersedes({ object }: Manifest, { object: other }: Manifest): boolean {
  const isStable = ({ apiVersion }: KubeObject): boolean => /^v\d+$/.test(versionOf(apiVersion));
  if (isStable(object) && !isStable(other)) return true;
  const { labels, annotations } = object.metadata;
  return (
    jsonEqual(object, { ...other, metadata: object.metadata }) &&
    jsonEqual({ ...labels, ...other.metadata.labels }, labels ?? {}) &&
    jsonEqual({ ...annotations, ...other.metadata.annotations }, annotations ?? {})
  );
}

/** Generators leave an object's old file beside the new one. Namesakes that disagree are left to be refused. */
function supersededAmong(shipped: readonly Manifest[]): Map<Manifest, Manifest> {
  const pairs = [...groupBy(shipped, ({ object }) => keyOf(object)).values()].flatMap((namesakes) => {
    const kept = namesakes.find((one) => namesakes.every((other) => other === one || supersedes(one, other)));
    return namesakes.flatMap((other) => (kept && other !== kept ? [[other, kept] as const] : []));
  });
  return new Map(pairs);
}

function supersededNote([{ object, origin }, kept]: [Manifest, Manifest]): Finding {
  return {
    rule: "object-skipped",
    severity: "info",
    object: refOf(object),
    message: `is in the bundle twice; the ${kept.object.apiVersion} one at ${formatOrigin(kept.origin)} is installed`,
    remedy: "Remove this one from the bundle.",
    origin,
  };
}

/** OLM never creates a bundle's own custom resources, so those in a published bundle are samples that slipped in. */
function samplesAmong(shipped: readonly Manifest[]): Manifest[] {
  const crds = shipped.filter(({ object }) => isKind(object, CRD)).map(({ object }) => crdShape(object));
  return shipped.filter(({ object }) =>
    crds.some(({ group, kind }) => kind === object.kind && group === groupOf(object.apiVersion)),
  );
}

function sampleNote({ object, origin }: Manifest): Finding {
  return {
    rule: "object-skipped",
    severity: "warning",
    object: refOf(object),
    message: "is not installed: as under OLM, a bundle's own custom resources are not created",
    remedy: "If you want it, apply it yourself once the operator runs.",
    origin,
  };
}

/** A forgotten `--watch-namespace`, or a new install mode, would otherwise change an operator's reach unnoticed. */
async function scopeNotes(deployments: Manifest[], targets: Targets, context: RenderContext): Promise<Finding[]> {
  const describe = (names: string): string => (names === "" ? "all namespaces" : names);
  for (const { object, origin } of deployments) {
    const ref = { ...refOf(object), namespace: context.id.namespace };
    const before = stringAt(ifAllowed(await context.cluster?.get(ref)), ...POD_ANNOTATIONS, TARGETS_ANNOTATION);
    if (before === undefined || before === formatTargets(targets)) continue;
    const message = `watches ${describe(before)} now, and will watch ${describe(formatTargets(targets))}`;
    const remedy = `To keep it as it is, give --watch-namespace ${before || '""'}.`;
    return [{ rule: "watch-scope-changed", severity: "warning", object: ref, message, remedy, origin }];
  }
  return [];
}

/** The plain objects that a bundle stands for. */
export async function renderBundle(
  { csv, shipped: written }: BundleContents,
  requested: Targets | undefined,
  context: RenderContext,
): Promise<{ manifests: Manifest[]; notes: Finding[] }> {
  const { id } = context;
  const targets = chooseTargets(csv, requested, id.namespace);
  const install = csv.at("spec", "install", "spec");
  const samples = samplesAmong(written);
  const placed = written
    .filter((manifest) => !samples.includes(manifest))
    .map((manifest) => movedHome(manifest, id.namespace));
  const superseded = supersededAmong(placed);
  const shipped = placed.filter((manifest) => !superseded.has(manifest));
  const accounts = shipped
    .filter(({ object }) => isKind(object, SERVICE_ACCOUNT))
    .map(({ object }) => object.metadata.name);
  const deployments = install
    .at("deployments")
    .items()
    .map((entry) => deploymentOf(entry, csv, id.namespace, targets));

  const webhookDefinitions = csv.at("spec", "webhookdefinitions").items();
  const apiDefinitions = csv.at("spec", "apiservicedefinitions", "owned").items();
  const serving = await withServing(deployments, [...webhookDefinitions, ...apiDefinitions], context);
  const webhooks = serving.endpoints.filter(({ definition }) => webhookDefinitions.includes(definition));
  const apis = serving.endpoints.filter(({ definition }) => apiDefinitions.includes(definition));

  const generated = [
    ...permissionManifests(install, id, targets, accounts),
    ...serving.manifests,
    ...webhooks.flatMap((endpoint) => admissionManifests(endpoint, id, targets)),
    ...apiServiceManifests(apis, id),
  ];
  const taken = new Set(generated.map(({ object }) => keyOf(object)));
  const isReplaced = ({ object }: Manifest): boolean => taken.has(keyOf(object));
  return {
    manifests: [...withConversions(shipped, webhooks, targets).filter((each) => !isReplaced(each)), ...generated],
    notes: [
      ...samples.map(sampleNote),
      ...[...superseded].map(supersededNote),
      ...shipped.filter(isReplaced).map(replacedNote),
      ...(requested ? [] : await scopeNotes(deployments, targets, context)),
    ],
  };
}
