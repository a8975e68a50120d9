import { type NewCondition, storedCondition } from "../../../core/k8s/conditions.js";
import { CSV } from "../../../core/k8s/kinds.js";
import { groupOf, type KubeObject, keyOf, type Ref, versionOf } from "../../../core/k8s/object.js";
import { shortened } from "../../../core/primitives/index.js";
import { type JsonObject, objectsAt } from "../../../core/primitives/json.js";
import type { Finding } from "../../../core/release/finding.js";
import type { PlanReport } from "../../../core/release/reports/plan-report.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { verdictLine } from "../../report/check-text.js";
import { withAnnotations } from "../options.js";
import { conditionsFor, writeStatus } from "../status.js";
import { noteOn } from "./api.js";
import { describeFindings } from "./installer.js";
import { csvNameIn } from "./plan-bundle.js";

export type PlanPhase = "Planning" | "RequiresApproval" | "Installing" | "Complete" | "Failed";

export const BLOCKED = "Blocked";
const REVIEW_CONDITIONS = ["Checked", "PermissionsChanged"];
/** With these, a status stays far below the size of an object that the server takes. */
const MAX_FINDINGS = 100;
const MAX_TEXT_LENGTH = 4000;

function stepsOf(plan: KubeObject, { steps }: PlanReport): JsonObject[] {
  const [sourceNamespace, sourceName] = (noteOn(plan, "catalog") ?? "").split("/");
  const resolving = csvNameIn(plan);
  const stepFor = ({ apiVersion, kind, name }: Ref, status: string): JsonObject => ({
    resolving,
    resource: { group: groupOf(apiVersion), version: versionOf(apiVersion), kind, name, sourceName, sourceNamespace },
    status,
  });
  const written = steps.flatMap(({ action, object }): [string, JsonObject][] =>
    object && ["create", "update", "unchanged"].includes(action)
      ? [[keyOf(object), stepFor(object, action === "create" ? "NotPresent" : "Present")]]
      : [],
  );
  return [stepFor({ ...CSV, name: resolving }, "NotPresent"), ...new Map(written).values()];
}

function reviewConditions(report: PlanReport): NewCondition[] {
  const isGrant = ({ rule }: Finding): boolean => rule === "permission-changed";
  const [grants, others] = [report.findings.filter(isGrant), report.findings.filter((each) => !isGrant(each))];
  const isBlocked = report.verdict === "block";
  return [
    {
      type: "Checked",
      status: isBlocked ? "False" : "True",
      reason: { pass: "Passed", warn: "PassedWithWarnings", block: BLOCKED }[report.verdict],
      message: `${verdictLine(report)}\n${describeFindings(others)}`.trim(),
    },
    {
      type: "PermissionsChanged",
      status: grants.length > 0 ? "True" : "False",
      reason: grants.length > 0 ? "GrantsDiffer" : "NoChange",
      message: describeFindings(grants),
    },
  ];
}

export interface PlanState {
  phase: PlanPhase;
  /** Of the condition `Installed`. */
  reason: string;
  message: string;
  /** Without it, what the last check found stays. */
  report?: PlanReport;
}

export function reportPlan(
  cluster: Cluster,
  plan: KubeObject,
  { phase, reason, message, report }: PlanState,
): Promise<void> {
  return writeStatus(cluster, plan, (current) => {
    const review = report
      ? reviewConditions(report)
      : REVIEW_CONDITIONS.flatMap((type) => storedCondition(current, type) ?? []);
    const installed: NewCondition = {
      type: "Installed",
      status: phase === "Complete" ? "True" : "False",
      reason,
      message,
    };
    const steps = report ? stepsOf(plan, report) : objectsAt(current, "status", "plan");
    const finished = (step: JsonObject): JsonObject =>
      phase === "Complete" && step.status === "NotPresent" ? { ...step, status: "Created" } : step;
    const findings = report?.findings.slice(0, MAX_FINDINGS).map((finding) => ({
      ...finding,
      origin: undefined,
      remedyParts: undefined,
      remedy: withAnnotations(finding.remedyParts ?? finding.remedy, "Subscription"),
      message: shortened(finding.message, MAX_TEXT_LENGTH),
    }));
    return {
      phase,
      message,
      catalogSources: (noteOn(plan, "catalog") ?? "").split("/").slice(1),
      conditions: conditionsFor(current, [installed, ...review]),
      plan: steps.map(finished),
      ...(report && { findings, notChecked: report.notChecked }),
    };
  });
}
