import { NAMESPACE, SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { isBefore } from "../../k8s/kube-version.js";
import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { accountOf } from "../../k8s/workload.js";
import { formatPath, shortened } from "../../primitives/index.js";
import { jsonEqual, objectAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Manifest } from "../../release/release.js";
import { targetVersion } from "../api-history.js";
import { isNamespaceAbsent, NO_CLUSTER, namespaceLabels, shipped } from "../neighbours.js";
import { type Found, placeOf, type Upgrade } from "../rule.js";
import {
  containersIn,
  mayBeUnavailable,
  podSpecPath,
  predecessorOf,
  prunedBy,
  replicasOf,
  serversOf,
} from "../workloads.js";
import { podOf } from "./pod-of.js";
import { violationsOf } from "./pod-security.js";

const ENFORCE = "pod-security.kubernetes.io/enforce";
const MAX_MESSAGE_LENGTH = 900;
const SECURITY_REMEDY = `Make the pods meet that level, or lower the Namespace's label ${ENFORCE}.`;
const QUOTA_REMEDY = "Raise the quota, or lower the pods' requests and limits.";
const OVER_QUOTA = /exceeded quota/;

/** The server's complaints that hold whoever makes the pod, each with the kinds whose objects decide it. */
const COMPLAINTS = [
  { pattern: /violates PodSecurity/, kinds: [], remedy: SECURITY_REMEDY },
  { pattern: OVER_QUOTA, kinds: ["ResourceQuota", "LimitRange"], remedy: QUOTA_REMEDY },
  {
    pattern: /failed quota/,
    kinds: ["ResourceQuota", "LimitRange"],
    remedy: "Give every container the requests and limits that the quota counts.",
  },
  {
    pattern: /usage per (?:Container|Pod)|limit to request ratio/,
    kinds: ["LimitRange"],
    remedy: "Bring the pods' requests and limits within the LimitRange.",
  },
  {
    pattern: /no PriorityClass with name/,
    kinds: ["PriorityClass"],
    remedy: "Create the PriorityClass, or name another.",
  },
  {
    pattern: /RuntimeClass .* not found/,
    kinds: ["RuntimeClass"],
    remedy: "Create the RuntimeClass, or name another.",
  },
];

/** Undefined if the pods are admitted. */
type Answer = Found | ReadError | undefined;

function byOwnReading(manifest: Manifest, why: string, upgrade: Upgrade): Answer {
  const labels = namespaceLabels(manifest.object.metadata.namespace ?? "", upgrade);
  const [level, pinned = "latest"] = [labels[ENFORCE], labels[`${ENFORCE}-version`]];
  const open = new ReadError(why);
  if (level !== "baseline" && level !== "restricted") return open;
  // The standards were still gaining controls until then.
  if (/^v1\.\d+$/.test(pinned) && isBefore(pinned.slice(1), "1.25")) return open;
  const target = targetVersion(upgrade.facts);
  const violations = violationsOf(manifest.object, level, isBefore(pinned, target) ? pinned : target);
  const [first] = violations;
  if (!first) return open;
  const start = podSpecPath(manifest.object).length - 1;
  const details = violations.map(({ control, path }) => `${control} (${formatPath(path.slice(start))})`);
  const message = `its pods violate the Pod Security level "${level}" of their Namespace: ${details.join(", ")}`;
  return { severity: "error", ...placeOf(manifest, first.path), message, remedy: SECURITY_REMEDY };
}

function changesAny(kinds: readonly string[], upgrade: Upgrade): KubeObject | undefined {
  const written = upgrade.release.manifests
    .map(({ object }) => object)
    .filter((object) => !upgrade.facts.upToDate.has(keyOf(object)));
  return written.find(({ kind }) => kinds.includes(kind));
}

/** The dry run counts the old pods too, whose share is free again if the rollout stops one first. */
function overQuota(manifest: Manifest, finding: Found, upgrade: Upgrade): Answer {
  const workload = manifest.object;
  const old = serversOf(upgrade.release).includes(manifest) ? predecessorOf(workload, upgrade) : undefined;
  if (!old || prunedBy(upgrade).includes(old) || replicasOf(old) === 0) return finding;
  const replicas = replicasOf(workload, old);
  if (replicas >= replicasOf(old) && mayBeUnavailable(workload, replicas) === 0) {
    return {
      ...finding,
      remedy: `${QUOTA_REMEDY} Or let an old pod go first, with maxSurge: 0 and maxUnavailable: 1.`,
    };
  }
  const resourcesOf = (object: KubeObject): unknown[] =>
    containersIn(object).map(({ spec }) => objectAt(spec, "resources") ?? {});
  const dryRun = upgrade.facts.dryRuns.get(manifest);
  const isSameSize = jsonEqual(
    resourcesOf(dryRun?.outcome === "accepted" ? dryRun.result : workload),
    resourcesOf(old),
  );
  if (isSameSize && replicas <= replicasOf(old)) return undefined;
  return {
    ...finding,
    severity: "warning",
    message: `${finding.message}. An old pod goes first, which may or may not make room`,
  };
}

function fromObjection(manifest: Manifest, objection: string, isCounted: boolean, upgrade: Upgrade): Answer {
  const text = shortened(objection.replace(/^pods "[^"]*" is forbidden: /, ""), MAX_MESSAGE_LENGTH);
  const place = placeOf(manifest, podSpecPath(manifest.object));
  const complaint = COMPLAINTS.find(({ pattern }) => pattern.test(objection));
  if (!complaint) {
    if (!/denied (?:the )?request/.test(objection)) return byOwnReading(manifest, text, upgrade);
    // A policy may treat the workload's controller otherwise than the caller.
    return {
      severity: "warning",
      ...place,
      message: `a policy refuses such a pod from you: ${text}`,
      remedy: "Make the pods meet the policy.",
    };
  }
  const awaited = changesAny(complaint.kinds, upgrade);
  if (awaited)
    return byOwnReading(manifest, `the server can validate them only once ${nameOf(awaited)} is applied`, upgrade);
  const finding: Found = {
    severity: "error",
    ...place,
    message: `the server refuses its pods: ${text}`,
    remedy: complaint.remedy,
  };
  if (complaint.pattern !== OVER_QUOTA) return finding;
  return isCounted ? undefined : overQuota(manifest, finding, upgrade);
}

/** Admission stops at an absent account, so one that the release has yet to make is left out. */
function trialPod(workload: KubeObject, upgrade: Upgrade): KubeObject {
  const [pod, account] = [podOf(workload), { ...SERVICE_ACCOUNT, ...accountOf(workload) }];
  if (!shipped(account, upgrade) || upgrade.facts.live.has(keyOf(account))) return pod;
  return { ...pod, spec: { ...objectAt(pod, "spec"), serviceAccount: undefined, serviceAccountName: undefined } };
}

/**
 * What admission will say to the workload's pods. A Deployment is accepted whatever it says. `isCounted` if counting
 * the pods has shown why a quota is full, and whether that stops the rollout.
 */
export async function admissionOf(manifest: Manifest, isCounted: boolean, upgrade: Upgrade): Promise<Answer> {
  const { cluster, live } = upgrade.facts;
  const name = manifest.object.metadata.namespace ?? "";
  if (!cluster) return byOwnReading(manifest, NO_CLUSTER, upgrade);
  if (isNamespaceAbsent(name, upgrade)) return byOwnReading(manifest, "their Namespace does not exist yet", upgrade);
  const [now, later] = [live.get(keyOf({ ...NAMESPACE, name }))?.metadata.labels, namespaceLabels(name, upgrade)];
  if ([ENFORCE, `${ENFORCE}-version`].some((label) => now?.[label] !== later[label])) {
    return byOwnReading(manifest, "the release changes their Namespace's Pod Security level", upgrade);
  }
  const objection = await cluster.objectionTo(trialPod(manifest.object, upgrade));
  return objection === undefined ? undefined : fromObjection(manifest, objection, isCounted, upgrade);
}
