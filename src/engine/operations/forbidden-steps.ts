import { forbiddenSteps, installerForbidden } from "../../core/checks/rules/installer-forbidden.js";
import { type Waiver, withWaivers } from "../../core/checks/waivers.js";
import { type CheckResult, verdictOf } from "../../core/release/finding.js";
import type { Plan, Step } from "../../core/release/step.js";
import type { Assessment } from "./assess.js";

/** Adds the steps that the caller may not do, and that only the plan shows: the rules run before there is one. */
export async function withForbiddenSteps(
  { release, facts, result }: Assessment,
  plan: Plan,
  steps: readonly Step[],
  waivers: readonly Waiver[] = [],
): Promise<CheckResult> {
  const [findings, notChecked] = [[...result.findings], [...result.notChecked]];
  for await (const item of forbiddenSteps(plan, steps, { release, facts, options: { installs: true } })) {
    if ("what" in item) {
      if (!notChecked.some(({ what }) => what === item.what)) notChecked.push(item);
      continue;
    }
    const finding = withWaivers({ rule: installerForbidden.name, ...item }, waivers);
    const gravestEnd = findings.findLastIndex(({ severity }) => severity === "error") + 1;
    findings.splice(finding.waived ? findings.length : gravestEnd, 0, finding);
  }
  return { verdict: verdictOf(findings), findings, notChecked };
}
