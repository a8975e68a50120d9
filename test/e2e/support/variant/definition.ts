import { allow, type Operator, type Task } from "pawl/operator";
import type { Version } from "../../../../examples/node-features/api.js";
import { operatorOf } from "../../../../examples/node-features/operator/operator.js";

export const READY_FILE = "/tmp/operator-sdk-ready";

/** How the test-only variant of node-features behaves. */
export interface Knobs {
  /** `for-life`, the default, is ready only as leader. `lease` is the library's election, and ready as a standby. */
  lock?: "for-life" | "lease";
  /** For this long it runs and does nothing: it serves no probe and asks for no lock. */
  startDelaySeconds?: number;
  /** For this long it works on after SIGTERM. */
  stopDelaySeconds?: number;
  /** `crash` exits before it asks for the lock, `crash-as-leader` on getting it, and `never-ready` holds it in vain. */
  broken?: "crash" | "crash-as-leader" | "never-ready";
}

export function variantOf(version: Version, { lock = "for-life" }: Knobs, tasks: Task[] = []): Operator {
  const operator = operatorOf(version);
  const home = [allow(["get", "create", "update"], "", "configmaps"), allow(["get"], "", "pods")];
  return {
    ...operator,
    permissions: { ...operator.permissions, home },
    tasks: [...operator.tasks, ...tasks],
    election: lock === "lease" ? {} : false,
  };
}
