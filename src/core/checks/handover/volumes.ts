import { CSI_DRIVER, DEPLOYMENT, isKind, NODE, VOLUME } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import type { Ref } from "../../k8s/object.js";
import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { obstacleOn } from "../../k8s/scheduling.js";
import { podSpecOf } from "../../k8s/workload.js";
import { booleanAt, objectAt, objectsAt, stringAt, stringsAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import { claimsOf, volumesOf } from "../../release/effects/volumes.js";
import { listKnown, lookUp, shipped } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { podLabelsOf, podSpecPath } from "../workloads.js";
import type { WaitCycle } from "./locks.js";

const HOSTNAME = "kubernetes.io/hostname";

async function peek(ref: Ref, upgrade: Upgrade): Promise<KubeObject | undefined> {
  const object = await lookUp(ref, upgrade);
  return object instanceof ReadError ? undefined : object;
}

function staysOnItsNode(workload: KubeObject, old: KubeObject): boolean {
  const [spec, before] = [podSpecOf(workload), podSpecOf(old)];
  const nodeOf = (each: unknown): string | undefined =>
    stringAt(each, "nodeName") ?? stringAt(each, "nodeSelector", HOSTNAME);
  const terms = objectsAt(spec, "affinity", "podAffinity", "requiredDuringSchedulingIgnoredDuringExecution");
  return (
    (nodeOf(spec) !== undefined && nodeOf(spec) === nodeOf(before)) ||
    terms.some((term) => term.topologyKey === HOSTNAME && selectorMatches(term.labelSelector, podLabelsOf(old)))
  );
}

/** Undefined if no node is known. Only a volume that has to be attached is kept to one node. */
async function mayGoElsewhere(workload: KubeObject, claim: KubeObject, upgrade: Upgrade): Promise<boolean | undefined> {
  const name = stringAt(claim, "spec", "volumeName");
  const volume = name ? await peek({ ...VOLUME, name }, upgrade) : undefined;
  const driver = stringAt(volume, "spec", "csi", "driver");
  const settings = driver ? await peek({ ...CSI_DRIVER, name: driver }, upgrade) : undefined;
  const isUnattached = ["hostPath", "local", "nfs"].some((type) => objectAt(volume, "spec", type));
  if (isUnattached || booleanAt(settings, "spec", "attachRequired") === false) return false;
  const nodes = await listKnown(NODE, upgrade);
  if (nodes instanceof ReadError || nodes.length === 0) return undefined;
  const reach = {
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: objectAt(volume, "spec", "nodeAffinity", "required"),
      },
    },
  };
  return (
    nodes.filter((node) => !obstacleOn(node, podSpecOf(workload)) && !obstacleOn({ ...node, spec: {} }, reach)).length >
    1
  );
}

/** A PVC that the old pod holds, and that only one pod or one node can have. */
export async function volumeCycle(
  workload: KubeObject,
  old: KubeObject,
  upgrade: Upgrade,
): Promise<WaitCycle | undefined> {
  if (!isKind(workload, DEPLOYMENT)) return undefined;
  const held = new Set(claimsOf(old).map(keyOf));
  for (const [index, { claims }] of volumesOf(workload).entries()) {
    const ref = claims.find((each) => held.has(keyOf(each)));
    const claim = ref && ((await peek(ref, upgrade)) ?? shipped(ref, upgrade));
    const modes = stringsAt(claim, "spec", "accessModes");
    if (!claim || modes.length === 0 || modes.some((mode) => mode.endsWith("Many"))) continue;
    const about = { path: [...podSpecPath(workload), "volumes", index], cure: "Use the strategy Recreate" };
    const cause = `the old pod holds ${nameOf(claim)}, which is ${modes[0]}`;
    if (modes.includes("ReadWriteOncePod")) return { ...about, cause };
    if (!staysOnItsNode(workload, old) && (await mayGoElsewhere(workload, claim, upgrade)) !== false)
      return { ...about, cause: `${cause}, so the new one starts only if it happens to get the same node` };
  }
  return undefined;
}
