import { belongsTo } from "../../../core/release/ownership/labels.js";
import { isRestored, managersAfterReclaim } from "../../../core/release/ownership/restored.js";
import { NEEDED_BY_ANNOTATION } from "../../../core/release/retention.js";
import type { StepOf } from "../../../core/release/step.js";
import type { Run } from "../run.js";

export async function reclaim(run: Run, { object, fields }: StepOf<"reclaim">): Promise<void> {
  await run.amend(object, (live) =>
    isRestored(live, run.id) ? { metadata: { managedFields: managersAfterReclaim(live, fields) } } : undefined,
  );
}

/** The Secret also loses its owners, with which the garbage collector would delete it. */
export async function markNeeded(run: Run, { object, neededBy }: StepOf<"mark-needed">): Promise<void> {
  const annotations = { [NEEDED_BY_ANNOTATION]: neededBy };
  await run.amend(object, (live) =>
    belongsTo(live, run.id) ? { metadata: { annotations, ownerReferences: null } } : undefined,
  );
}
