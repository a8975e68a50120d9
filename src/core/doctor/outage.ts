import { podProblem } from "../health/cause.js";
import { isReady } from "../health/pod.js";
import { allowanceOf, isAlive } from "../health/wait-cycle.js";
import { DEPLOYMENT, ENDPOINT_SLICE, POD, SERVICE } from "../k8s/kinds.js";
import { selectorMatches } from "../k8s/label-selector.js";
import { fullNameOf, type KubeObject, nameOf, type Ref } from "../k8s/object.js";
import { podTemplateOf } from "../k8s/workload.js";
import { booleanAt, numberAt, objectsAt, stringAt, stringMapAt } from "../primitives/json.js";
import { ReadError } from "../release/cluster-reader.js";
import type { Backend } from "../release/step.js";
import { BRIEF, type DoctorContext } from "./context.js";
import type { RemedyLine } from "./diagnosis.js";
import { workloadOf } from "./pods.js";

/** Why a Service that the API server calls cannot answer. */
export interface Outage {
  /** A clause that names the Service. */
  cause: string;
  evidence?: string;
  /** How to bring it back. */
  remedy: RemedyLine[];
}

/** `starting`: its pods are being replaced, and may yet answer. */
export type Service = Outage | "up" | "starting" | "unknown";

async function withoutPods(context: DoctorContext, service: Ref, matchLabels: Record<string, string>): Promise<Outage> {
  const keep = (deployment: KubeObject): boolean =>
    selectorMatches({ matchLabels }, stringMapAt(podTemplateOf(deployment), "metadata", "labels"));
  const [server] = (await context.list(DEPLOYMENT, { namespace: service.namespace, keep })) ?? [];
  const cause = `${fullNameOf(service)} selects no pod`;
  if (!server) return { cause, remedy: ["If it is still wanted, reinstall its server."] };
  return numberAt(server, "spec", "replicas") === 0
    ? {
        cause,
        evidence: `${nameOf(server)} is scaled to 0`,
        remedy: ["Start its server:", context.commands.on("scale", server, "--replicas=1")],
      }
    : { cause, remedy: ["See why its server has no pod:", context.commands.on("describe", server)] };
}

async function behindSelector(context: DoctorContext, ref: Ref, service: KubeObject): Promise<Service> {
  const matchLabels = stringMapAt(service, "spec", "selector");
  const pods = await context.list(POD, { namespace: ref.namespace, labels: { matchLabels }, keep: isAlive });
  if (!pods) return "unknown";
  const [pod] = pods;
  if (!pod) return withoutPods(context, ref, matchLabels);
  if (pods.some(isReady) || booleanAt(service, "spec", "publishNotReadyAddresses")) return "up";
  const isInTransit = (each: KubeObject): boolean =>
    !context.hasOutlasted(each.metadata.deletionTimestamp ?? each.metadata.creationTimestamp, BRIEF, allowanceOf(each));
  if (pods.some(isInTransit)) return "starting";
  return {
    cause: `${fullNameOf(ref)} has no ready pod`,
    evidence: `${nameOf(pod)}: ${podProblem(pod) ?? "it is not ready"}`,
    remedy: [`Repair its server, ${nameOf(workloadOf(pod))}:`, context.commands.on("describe", pod)],
  };
}

async function behindEndpoints(context: DoctorContext, ref: Ref): Promise<Service> {
  const labels = { matchLabels: { "kubernetes.io/service-name": ref.name } };
  const slices = await context.list(ENDPOINT_SLICE, { namespace: ref.namespace, labels });
  if (!slices) return "unknown";
  const endpoints = slices.flatMap((slice) => objectsAt(slice, "endpoints"));
  if (endpoints.some((endpoint) => booleanAt(endpoint, "conditions", "ready") !== false)) return "up";
  const remedy = ["Give the Service a selector, or endpoints:", context.commands.on("edit", ref)];
  return { cause: `${fullNameOf(ref)} has no ready endpoint`, remedy };
}

/** Decided from the API's objects. Pawl calls no webhook. */
export function stateOf(context: DoctorContext, { namespace, name, port }: Backend): Promise<Service> {
  return context.once(`service ${namespace}/${name}:${port}`, async (): Promise<Service> => {
    const ref = { ...SERVICE, namespace, name };
    const service = await context.cluster.get(ref);
    if (service instanceof ReadError) return context.received<Service>(fullNameOf(ref), service) ?? "unknown";
    if (!service)
      return { cause: `${fullNameOf(ref)} does not exist`, remedy: ["If it is still wanted, reinstall its server."] };
    if (stringAt(service, "spec", "type") === "ExternalName") return "up";
    if (!objectsAt(service, "spec", "ports").some((offered) => offered.port === port))
      return {
        cause: `${fullNameOf(ref)} has no port ${port}`,
        remedy: ["Add the port:", context.commands.on("edit", ref)],
      };
    const hasSelector = Object.keys(stringMapAt(service, "spec", "selector")).length > 0;
    return hasSelector ? behindSelector(context, ref, service) : behindEndpoints(context, ref);
  });
}
