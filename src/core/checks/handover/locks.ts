import { CONFIG_MAP, isKind, LEASE, POD } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import { type KubeObject, nameOf, refOf } from "../../k8s/object.js";
import { type FieldPath, objectAt, objectsAt, stringsAt, valueAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import { listKnown, lookUp } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { type Container, mainContainersIn } from "../workloads.js";

/** One reason why a new pod cannot become ready while an old one runs. */
export interface WaitCycle {
  path: FieldPath;
  /** A clause about the new pod. */
  cause: string;
  /** What removes the cause itself, as a sentence without its full stop. */
  cure: string;
}

const CURE = "Make readiness independent of leadership";

/** The Operator SDK's scaffold wrote this file only after `leader.Become`, which reads the two variables. */
function probesReadyFile({ spec }: Container): boolean {
  const command = stringsAt(spec, "readinessProbe", "exec", "command").join(" ");
  if (command.includes("operator-sdk-ready")) return true;
  const variables = objectsAt(spec, "env").map(({ name }) => name);
  const leadsForLife = ["POD_NAME", "OPERATOR_NAME"].every((name) => variables.includes(name));
  return leadsForLife && /\b(?:stat|cat|ls|test -[ef]) \S*ready/i.test(command);
}

export function readyFileCycle(workload: KubeObject): WaitCycle | undefined {
  const container = mainContainersIn(workload).find(probesReadyFile);
  return (
    container && {
      path: [...container.path, "readinessProbe"],
      cause:
        "its readiness probe waits for a file that is written only by the leader, and the old pod is leader for life",
      cure: CURE,
    }
  );
}

async function holderOf(lock: KubeObject, old: KubeObject, upgrade: Upgrade): Promise<string | undefined> {
  const [owner, ...others] = lock.metadata.ownerReferences ?? [];
  // A generated name is cut short to leave room for its suffix.
  if (
    !owner ||
    others.length > 0 ||
    !isKind(owner, POD) ||
    !owner.name.startsWith(`${old.metadata.name}-`.slice(0, 58))
  )
    return undefined;
  const pod = await lookUp({ ...POD, namespace: old.metadata.namespace, name: owner.name }, upgrade, {
    metadataOnly: true,
  });
  if (!pod || (!(pod instanceof ReadError) && !selectorMatches(valueAt(old, "spec", "selector"), pod.metadata.labels)))
    return undefined;
  const whole = isKind(lock, CONFIG_MAP) ? await lookUp(refOf(lock), upgrade) : undefined;
  const holdsData =
    whole &&
    !(whole instanceof ReadError) &&
    Object.keys({ ...objectAt(whole, "data"), ...objectAt(whole, "binaryData") }).length > 0;
  return holdsData ? undefined : owner.name;
}

/**
 * A lock that lives as long as the old pod, since the pod owns it. A Lease that is merely held is no such lock: a
 * standby is ready without it. Nor does any lock matter to a pod without a probe.
 */
export async function ownedLockCycle(
  workload: KubeObject,
  old: KubeObject,
  upgrade: Upgrade,
): Promise<WaitCycle | ReadError | undefined> {
  const probed = mainContainersIn(workload).find(({ spec }) => spec.readinessProbe ?? spec.startupProbe);
  if (!probed) return undefined;
  const { namespace } = old.metadata;
  const lists = await Promise.all(
    [CONFIG_MAP, LEASE].map((type) => listKnown({ ...type, namespace }, upgrade, { metadataOnly: true })),
  );
  for (const lock of lists.flatMap((list) => (list instanceof ReadError ? [] : list))) {
    const holder = await holderOf(lock, old, upgrade);
    if (!holder) continue;
    return {
      path: [...probed.path, probed.spec.readinessProbe ? "readinessProbe" : "startupProbe"],
      cause: `the old pod ${holder} holds the lock ${nameOf(lock)} for life, and a pod that waits for it is unlikely to pass its probe`,
      cure: CURE,
    };
  }
  return lists.find((list) => list instanceof ReadError);
}
