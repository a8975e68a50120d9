import type { KubeObject, TypeRef } from "../../k8s/object.js";
import { CSV, SUBSCRIPTION } from "../../k8s/olm.js";
import { booleanAt, stringAt } from "../../primitives/json.js";
import type { Facts } from "../../release/facts.js";
import { describeInstaller, type Installer } from "../../release/ownership/installer.js";
import { type Surroundings, Unanswered } from "../../release/surroundings.js";
import type { CheckOptions } from "../rule.js";

const EXTENSION: TypeRef = { apiVersion: "olm.operatorframework.io/v1", kind: "ClusterExtension" };
const APPLICATION: TypeRef = { apiVersion: "argoproj.io/v1alpha1", kind: "Application" };
const FLUX = {
  Kustomization: { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization" },
  HelmRelease: { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease" },
};

/** The commands that stop a reconciler and leave its objects in place. Empty if it has stopped. */
type Stop = string[] | Unanswered;

type Of<Tool extends Installer["tool"]> = Extract<Installer, { tool: Tool }>;

async function stopOlm({ name, namespace }: Of<"olm">, cluster: Surroundings): Promise<Stop> {
  // OLM's label alone stays on a CRD long after its operator has gone.
  if (!name || !namespace) return [];
  const [csv, subscriptions] = await Promise.all([
    cluster.get({ ...CSV, namespace, name }, { metadataOnly: true }),
    cluster.list({ ...SUBSCRIPTION, namespace }),
  ]);
  if (csv instanceof Unanswered) return csv;
  const removal = csv ? [`kubectl delete clusterserviceversion ${name} -n ${namespace} --cascade=orphan`] : [];
  if (subscriptions instanceof Unanswered) return csv ? removal : subscriptions;
  const wantsIt = (each: KubeObject): boolean =>
    ["installedCSV", "currentCSV"].some((field) => stringAt(each, "status", field) === name);
  return [
    ...subscriptions
      .filter(wantsIt)
      .map(({ metadata }) => `kubectl delete subscriptions.operators.coreos.com ${metadata.name} -n ${namespace}`),
    ...removal,
  ];
}

async function stopOlmV1({ name }: Of<"olm-v1">, cluster: Surroundings): Promise<Stop> {
  const extension = await cluster.get({ ...EXTENSION, name }, { metadataOnly: true });
  if (extension instanceof Unanswered) return extension;
  return extension ? [`kubectl delete clusterextension ${name} --cascade=orphan`] : [];
}

async function stopFlux({ kind, name, namespace }: Of<"flux">, cluster: Surroundings): Promise<Stop> {
  const owner = await cluster.get({ ...FLUX[kind], namespace, name });
  if (owner instanceof Unanswered) return owner;
  return owner && !booleanAt(owner, "spec", "suspend")
    ? [`flux suspend ${kind.toLowerCase()} ${name} -n ${namespace}`]
    : [];
}

/** An Application that syncs only by hand counts too: its next sync undoes the upgrade. */
async function stopArgoCd({ name, namespace }: Of<"argo-cd">, cluster: Surroundings): Promise<Stop> {
  if (!name) return new Unanswered("the objects do not name their Application");
  const found = await cluster.list(
    { ...APPLICATION, namespace },
    { metadataOnly: true, fieldSelector: `metadata.name=${name}` },
  );
  if (found instanceof Unanswered) return found;
  return found.map(({ metadata }) => `argocd app delete ${metadata.namespace}/${name} --cascade=false`);
}

/** Whether the installer is a controller that would undo pawl's writes, and how to stop it. */
export async function howToStop(
  installer: Installer,
  { surroundings: cluster, apis }: Facts,
  { replacesOlm }: Pick<CheckOptions, "replacesOlm">,
): Promise<Stop> {
  if (!cluster) return [];
  // Argo CD and Flux often manage a cluster from another one.
  const unseen = (type: TypeRef): Unanswered | undefined =>
    apis?.findAnyVersion(type)
      ? undefined
      : new Unanswered(`this cluster has no ${type.kind}s, so ${describeInstaller(installer)} may be in another`);
  switch (installer.tool) {
    case "olm":
      return replacesOlm ? [] : stopOlm(installer, cluster);
    case "olm-v1":
      return stopOlmV1(installer, cluster);
    case "flux":
      return unseen(FLUX[installer.kind]) ?? stopFlux(installer, cluster);
    case "argo-cd":
      return unseen(APPLICATION) ?? stopArgoCd(installer, cluster);
    default:
      return [];
  }
}
