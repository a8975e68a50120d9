import { LEASE } from "../../k8s/kinds.js";
import { spanText } from "../../primitives/index.js";
import type { LogDiagnosis, RemedyLine } from "../diagnosis.js";
import { logRef, originIn, timesText } from "../logs/reading.js";

/** A candidate is turned away once or twice in any handover. */
const MANY_REFUSALS = 3;
const OWNERS =
  "custom-columns=NAME:.metadata.name,OWNER-KIND:.metadata.ownerReferences[0].kind,OWNER:.metadata.ownerReferences[0].name";

/** A standby writes the same lines, so a log alone is never enough for an error. */
export const loggedCandidacy: LogDiagnosis = (log, commands) => {
  const { candidacy, denials } = log;
  if (!candidacy) return [];
  const { isForLife, lock, holder, refusals, spanMs, line } = candidacy;
  // Then the missing permission is the whole story.
  if (denials.some(({ permission }) => "resource" in permission && permission.resource === "leases")) return [];
  const findHolder: RemedyLine[] = isForLife
    ? [
        "Find the lock's holder. In the operator's namespace, the lock is a ConfigMap that a pod owns:",
        commands.kubectl(undefined, "get", "configmaps", "-o", OWNERS),
      ]
    : [
        "Find the lock's holder:",
        lock ? commands.on("get", { ...LEASE, ...lock }) : commands.kubectl(undefined, "get", "leases", "-A"),
      ];
  return [
    {
      rule: "handover-deadlock",
      severity: refusals >= MANY_REFUSALS ? "warning" : "info",
      object: logRef(log),
      cause: `this pod is a candidate for leader that never gets the lock${isForLife ? ", which another pod holds for life" : ""}`,
      evidence: [
        refusals > 0
          ? `it says ${timesText(refusals)}${spanMs ? ` in ${spanText(spanMs)}` : ""} that it is not the leader, and never that it became so`
          : "it asks for the lock, and the log ends before it has it",
        holder && `the holder is ${holder}`,
      ],
      remedy: [
        ...findHolder,
        "If the holder is an old pod of the same Deployment and this pod is not Ready, each waits for the other: " +
          "scale the old ReplicaSet to 0. If the holder has ended, delete that pod. If it is a fellow replica, this is a healthy standby.",
        "Leave the lock alone, or two leaders run at once. With the cluster at hand, this tells which it is:",
        lock ? commands.pawl(lock.namespace, "doctor") : commands.pawl(undefined, "doctor", "-A"),
      ],
      origin: originIn(log, line),
    },
  ];
};
