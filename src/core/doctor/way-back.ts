import { revisionOf } from "../health/wait-cycle.js";
import { nameOf, type Ref } from "../k8s/object.js";
import { describeInstaller, installerOf } from "../release/ownership/installer.js";
import type { Advice } from "./diagnosis.js";
import type { Inquiry } from "./inquiry.js";
import { controllerOf } from "./pods.js";

const GO_BACK = "If an upgrade brought this, and it migrated no data, go back:";

/** How to undo a workload's last change, with the tool that made it. */
export async function wayBack(inquiry: Inquiry, ref: Ref): Promise<Advice[]> {
  const workload = await inquiry.peek(ref);
  if (!workload || revisionOf(workload) < 2 || controllerOf(workload)) return [];
  const { commands } = inquiry;
  const installer = installerOf(workload);
  if (installer.tool === "pawl") return [GO_BACK, commands.pawl(installer.namespace, "rollback", installer.name)];
  if (installer.tool === "helm" && installer.name)
    return [GO_BACK, commands.helm(installer.namespace, "rollback", installer.name)];
  return ["kubectl", "unknown"].includes(installer.tool) ? [GO_BACK, commands.on("rollout undo", ref)] : [];
}

/** Where a change by hand has to be repeated if it is to last. */
export async function lastingPlace(inquiry: Inquiry, ref: Ref): Promise<Advice[]> {
  const workload = await inquiry.peek(ref);
  if (!workload) return [];
  const [owner, installer] = [controllerOf(workload), installerOf(workload)];
  if (installer.tool === "olm") return ["OLM may undo that: set it in the Subscription's spec.config."];
  if (owner) return [`Its owner may undo that: set it in ${nameOf(owner)}.`];
  return installer.tool === "unknown"
    ? []
    : [`Make the same change in the source for ${describeInstaller(installer)}.`];
}
