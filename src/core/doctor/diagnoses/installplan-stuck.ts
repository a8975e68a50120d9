import { conditionOf, explain } from "../../k8s/conditions.js";
import { INSTALL_PLAN, SUBSCRIPTION } from "../../k8s/kinds.js";
import { type KubeObject, nameOf } from "../../k8s/object.js";
import { listed } from "../../primitives/index.js";
import { objectsAt, stringAt, stringsAt } from "../../primitives/json.js";
import { BRIEF, type DoctorContext, LONG } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { beside, olmObjects, planNameOf, reinstallAdvice, statusText } from "../olm.js";
import { ungroupedNamespaces } from "./operatorgroup-invalid.js";

const RULE = "installplan-stuck";

function complaintsOf(plan: KubeObject): string[] {
  const installed = conditionOf(plan, "Installed", "False");
  const lookups = objectsAt(plan, "status", "bundleLookups")
    .flatMap((lookup) => objectsAt(lookup, "conditions"))
    .filter(({ status }) => status === "True")
    .map((condition) => stringAt(condition, "message") ?? "");
  return [installed ? explain(installed) : statusText(plan, "message"), ...lookups].filter(Boolean);
}

function firstStep({ commands }: DoctorContext, plan: KubeObject, complaint: string): RemedyLine[] {
  if (/risk of data loss|stored version/i.test(complaint)) {
    return [
      "The new CRD drops a stored version. First upgrade to a release that serves both, rewrite every object, " +
        'and trim status.storedVersions. "pawl check BUNDLE" names the steps.',
    ];
  }
  if (/error validating existing CRs|validation is too restrictive/i.test(complaint))
    return ['First change the custom resources that the new schema refuses. "pawl check BUNDLE" lists them.'];
  if (/unpack|DeadlineExceeded/i.test(complaint)) {
    const jobs = commands.kubectl(
      stringAt(plan, "status", "bundleLookups", 0, "catalogSourceRef", "namespace"),
      "get",
      "jobs",
    );
    return ["First see that the bundle's image can be pulled, and delete its failed Job, which OLM would reuse:", jobs];
  }
  return ["First fix what it names:", commands.on("describe", plan)];
}

function problemOf(context: DoctorContext, plan: KubeObject, subscription: KubeObject | undefined): Problem[] {
  const phase = statusText(plan, "phase");
  const versions = listed(stringsAt(plan, "spec", "clusterServiceVersionNames"));
  if (phase === "RequiresApproval") {
    // Holding an upgrade back is what manual approval is for.
    if (!subscription || statusText(subscription, "installedCSV")) return [];
    if (!context.isOverdue(plan, plan.metadata.creationTimestamp, BRIEF)) return [];
    const isAutomatic = stringAt(subscription, "spec", "installPlanApproval") !== "Manual";
    return [
      {
        rule: RULE,
        severity: "warning",
        object: plan,
        cause: `it waits for approval, so ${nameOf(subscription)} has installed nothing`,
        evidence: [
          isAutomatic
            ? "another Subscription here is Manual, which makes their shared plan so"
            : "the Subscription's approval is Manual",
        ],
        remedy: [
          `Approve it, which installs ${versions}:`,
          context.commands.on("patch", plan, "--type=merge", "-p", '{"spec":{"approved":true}}'),
        ],
      },
    ];
  }
  // OLM gives a bundle ten minutes to unpack.
  if (
    phase !== "Failed" &&
    !context.isOverdue(plan, stringAt(plan, "status", "startTime") ?? plan.metadata.creationTimestamp, 2 * LONG)
  )
    return [];
  const complaints = complaintsOf(plan);
  const again = phase === "Failed" && subscription;
  return [
    {
      rule: RULE,
      severity: "error",
      object: plan,
      cause:
        phase === "Failed"
          ? `it failed to install ${versions}, and OLM does not retry it`
          : `it stays ${phase || "unplanned"}, and has not installed ${versions}`,
      evidence: complaints,
      remedy: [
        ...firstStep(context, plan, complaints.join(" ")),
        ...(again
          ? reinstallAdvice(context, again, [statusText(again, "currentCSV"), statusText(again, "installedCSV")])
          : []),
      ],
    },
  ];
}

export const installPlanStuck: Diagnosis = async (context, earlier) => {
  const [plans = [], subscriptions] = await Promise.all([
    olmObjects(context, INSTALL_PLAN),
    olmObjects(context, SUBSCRIPTION),
  ]);
  const ungrouped = ungroupedNamespaces(earlier);
  return plans.flatMap((plan) => {
    const phase = statusText(plan, "phase");
    if (phase === "Complete" || (phase !== "Failed" && ungrouped.has(plan.metadata.namespace ?? ""))) return [];
    const users = beside(plan, subscriptions).filter((subscription) => planNameOf(subscription) === plan.metadata.name);
    // Old plans are kept as history.
    const isLatest = beside(plan, plans).every(
      ({ metadata }) => context.since(metadata.creationTimestamp) >= context.since(plan.metadata.creationTimestamp),
    );
    if (subscriptions ? users.length === 0 : !isLatest) return [];
    return problemOf(context, plan, users.find((user) => !statusText(user, "installedCSV")) ?? users[0]);
  });
};
