import { revisionOf } from "../health/wait-cycle.js";
import { nameOf, type Ref } from "../k8s/object.js";
import type { DoctorContext } from "./context.js";
import type { RemedyLine } from "./diagnosis.js";
import { controllerOf } from "./pods.js";

const GO_BACK = "If an upgrade brought this, and it migrated no data, go back:";

/** How to undo a workload's last change, with the tool that made it. */
export async function wayBack(context: DoctorContext, ref: Ref): Promise<RemedyLine[]> {
  const workload = await context.peek(ref);
  if (!workload || revisionOf(workload) < 2 || controllerOf(workload)) return [];
  const { commands, installers } = context;
  const installer = installers.of(workload);
  const rollback = installers.traits(installer).rollback?.(commands, installer);
  if (rollback) return [GO_BACK, rollback];
  return ["kubectl", "unknown"].includes(installer.tool) ? [GO_BACK, commands.on("rollout undo", ref)] : [];
}

/** Where a change by hand has to be repeated if it is to last. */
export async function lastingPlace(context: DoctorContext, ref: Ref): Promise<RemedyLine[]> {
  const workload = await context.peek(ref);
  if (!workload) return [];
  const { installers } = context;
  const [owner, installer] = [controllerOf(workload), installers.of(workload)];
  const { settingsAdvice } = installers.traits(installer);
  if (settingsAdvice) return [settingsAdvice];
  if (owner) return [`Its owner may undo that: set it in ${nameOf(owner)}.`];
  return installer.tool === "unknown"
    ? []
    : [`Make the same change in the source for ${installers.describe(installer)}.`];
}
