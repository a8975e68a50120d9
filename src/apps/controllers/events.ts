import { EVENT } from "../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import { messageOf, shortened } from "../../core/primitives/index.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Context } from "../../io/runtime/context.js";
import { timestamp } from "./status.js";

const MAX_MESSAGE_LENGTH = 1024;

export interface Happening {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/** Its name follows from its content, so a repeat adds nothing. An event that cannot be written stops no work. */
export async function recordEvent({ cluster, log }: Context, subject: KubeObject, happening: Happening): Promise<void> {
  const { name, namespace, uid } = subject.metadata;
  const now = timestamp();
  const event = {
    ...EVENT,
    metadata: {
      namespace,
      name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${digestOf([uid, happening]).slice(0, 16)}`,
    },
    involvedObject: { ...refOf(subject), uid },
    ...happening,
    message: shortened(happening.message, MAX_MESSAGE_LENGTH),
    source: { component: "pawl" },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await cluster.create(event).catch((error: unknown) => {
    if (!hasStatus(error, 409)) log.error("Could not record an event", { error: messageOf(error) });
  });
}
