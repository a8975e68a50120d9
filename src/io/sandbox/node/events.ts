import { randomBytes } from "node:crypto";
import { EVENT } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { timestampOf } from "../../../core/primitives/index.js";
import { hasStatus } from "../../kube/api-error.js";
import type { Cluster } from "../../kube/cluster.js";
import { NODE_NAME } from "./registration.js";

export interface Warning {
  reason: string;
  message: string;
}

export async function warn(
  cluster: Cluster,
  subject: KubeObject,
  warning: Warning,
  signal: AbortSignal,
): Promise<void> {
  const { name, namespace, uid } = subject.metadata;
  const now = timestampOf(Date.now());
  const event = {
    ...EVENT,
    metadata: { name: `${name.slice(0, 200)}.${randomBytes(8).toString("hex")}`, namespace },
    involvedObject: { ...refOf(subject), uid },
    type: "Warning",
    ...warning,
    count: 1,
    firstTimestamp: now,
    lastTimestamp: now,
    source: { component: "pawl-sandbox", host: NODE_NAME },
  };
  try {
    await cluster.create(event, { signal });
  } catch (error) {
    // A namespace that is going, or whose quota is spent, takes no events. That must not hold up a pod.
    if (!hasStatus(error, 403, 404, 422)) throw error;
  }
}
