import type { ReportedStep } from "../model/plan-report.js";
import type { Plan } from "../model/step.js";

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
