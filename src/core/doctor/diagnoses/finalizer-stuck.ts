import { describeDeletion } from "../../health/health.js";
import { isAlive } from "../../health/wait-cycle.js";
import { isKind, POD, PVC } from "../../k8s/kinds.js";
import { fullNameOf, groupKindOf, type KubeObject, nameOf } from "../../k8s/object.js";
import { counted, groupBy, listed, spanText } from "../../primitives/index.js";
import { objectsAt, stringAt, valueAt } from "../../primitives/json.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { sweep } from "../sweep.js";

interface Explanation {
  evidence?: string;
  remedy: RemedyLine[];
}

/** Kubernetes' own finalizers guard something that is still there, and are never to be stripped. */
async function explainOwn(
  context: DoctorContext,
  object: KubeObject,
  finalizer: string,
): Promise<Explanation | undefined> {
  const { commands } = context;
  const { name, namespace, uid } = object.metadata;
  switch (finalizer) {
    case "kubernetes.io/pvc-protection": {
      const mounts = (pod: KubeObject): boolean =>
        objectsAt(pod, "spec", "volumes").some(
          (volume) => stringAt(volume, "persistentVolumeClaim", "claimName") === name,
        );
      const users = (await context.pods()).filter((pod) => pod.metadata.namespace === namespace && mounts(pod));
      return {
        evidence: users.length > 0 ? `it is used by ${listed(users.map(nameOf))}` : undefined,
        remedy: ["It goes, perhaps with its data, once no pod uses it. See which do:", commands.on("describe", object)],
      };
    }
    case "kubernetes.io/pv-protection":
      return { remedy: [`It goes once its ${PVC.kind} has. See which that is:`, commands.on("get", object)] };
    case "customresourcecleanup.apiextensions.k8s.io":
      return {
        remedy: [
          "It goes once its custom resources have. See which remain:",
          commands.kubectl(undefined, "get", name, "-A"),
        ],
      };
    case "foregroundDeletion":
    case "orphan": {
      const dependents = (await sweep(context)).filter(({ metadata }) =>
        metadata.ownerReferences?.some((owner) => owner.uid === uid),
      );
      return {
        evidence: dependents.length > 0 ? `it waits for ${listed(dependents.map(fullNameOf))}` : undefined,
        remedy: [
          "The garbage collector first deals with what it owns. Fix what holds that up, here or in a dead APIService:",
          commands.pawl(undefined, "doctor", "-A"),
        ],
      };
    }
    default:
      return undefined;
  }
}

function explainForeign({ commands }: DoctorContext, object: KubeObject, finalizer: string): Explanation {
  const { finalizers = [], managedFields = [] } = object.metadata;
  const setter = managedFields.find(({ fieldsV1 }) =>
    valueAt(fieldsV1, "f:metadata", "f:finalizers", `v:${JSON.stringify(finalizer)}`),
  );
  const path = `/metadata/finalizers/${finalizers.indexOf(finalizer)}`;
  // The test makes the patch fail, and not strip another finalizer, if the list has changed.
  const patch = JSON.stringify([
    { op: "test", path, value: finalizer },
    { op: "remove", path },
  ]);
  return {
    evidence: setter?.manager && `${finalizer} was set by the client "${setter.manager}"`,
    remedy: [
      `Get the controller behind ${finalizer} working again, by reinstalling it if it was removed: it then cleans up.`,
      "Only if it is gone for good, skip that clean-up, which leaves behind whatever it would have removed:",
      commands.on("patch", object, "--type=json", "-p", patch),
    ],
  };
}

async function explainPod(context: DoctorContext, ref: KubeObject): Promise<Explanation | undefined> {
  const pod = (await context.pods()).find(({ metadata }) => metadata.uid === ref.metadata.uid);
  const name = stringAt(pod, "spec", "nodeName");
  if (!pod || !name || !isAlive(pod)) return undefined;
  return {
    evidence: `its node ${name} has not confirmed that it stopped`,
    remedy: [
      "See whether the node is up:",
      context.commands.on("describe", { apiVersion: "v1", kind: "Node", name }),
      "Only if the node is off for certain, since the pod would otherwise run on beside its replacement:",
      context.commands.on("delete", pod, "--force", "--grace-period=0"),
    ],
  };
}

async function problemOf(
  context: DoctorContext,
  [object, ...others]: [KubeObject, ...KubeObject[]],
): Promise<Problem[]> {
  const { finalizers = [], deletionTimestamp } = object.metadata;
  const onNode = isKind(object, POD) ? await explainPod(context, object) : undefined;
  const explanations = onNode
    ? [onNode]
    : await Promise.all(
        // The last first, so that one patch does not move the finalizer that the next one names.
        finalizers
          .toReversed()
          .map(async (each) => (await explainOwn(context, object, each)) ?? explainForeign(context, object, each)),
      );
  if (explanations.length === 0) return [];
  const problem: Problem = {
    rule: "finalizer-stuck",
    // A controller may take minutes to tear down what lies outside the cluster.
    severity: context.hasOutlasted(deletionTimestamp, LONG) ? "error" : "warning",
    object,
    cause: onNode ? "it is past its grace period, and still terminating" : describeDeletion(object),
    evidence: [
      `it was due to go ${spanText(context.since(deletionTimestamp))} ago`,
      ...explanations.map(({ evidence }) => evidence),
      others.length > 0
        ? `${counted(others.length, "more waits", "more wait")} likewise: ${listed(others.map(nameOf))}`
        : undefined,
    ],
    remedy: explanations.flatMap(({ remedy }) => remedy),
  };
  return [problem];
}

export const finalizerStuck: Diagnosis = async (context) => {
  const stuck = (await sweep(context))
    .filter(
      (object) => object.metadata.deletionTimestamp && (object.metadata.finalizers?.length || isKind(object, POD)),
    )
    .filter((object) => context.isOverdue(object, object.metadata.deletionTimestamp, BRIEF))
    .sort((a, b) => context.since(b.metadata.deletionTimestamp) - context.since(a.metadata.deletionTimestamp));
  const groups = groupBy(stuck, (object) =>
    JSON.stringify([groupKindOf(object), object.metadata.namespace, object.metadata.finalizers]),
  );
  return (await Promise.all([...groups.values()].map((group) => problemOf(context, group)))).flat();
};
