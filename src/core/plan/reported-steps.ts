import type { ReportedStep } from "../release/reports/plan-report.js";
import type { Plan } from "../release/step.js";

export function reportedSteps({ steps }: Plan, done: ReadonlySet<number>): ReportedStep[] {
  return steps.map(({ id, action, object, after, afterWriteOf, noReturn }, index) => ({
    id,
    action,
    object,
    after: afterWriteOf ? [...afterWriteOf, ...after] : after,
    noReturn,
    done: done.has(index) || undefined,
  }));
}
