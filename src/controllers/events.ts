import { hasStatus } from "../kube/api-error.js";
import { messageOf } from "../model/errors.js";
import { digestOf } from "../model/digest.js";
import { EVENT } from "../model/kinds.js";
import { type KubeObject, refOf } from "../model/object.js";
import { shortened } from "../model/wording.js";
import type { Context } from "../operator/context.js";
import { timestamp } from "./status.js";

const LONGEST_MESSAGE = 1024;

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
    message: shortened(happening.message, LONGEST_MESSAGE),
    source: { component: "pawl" },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await cluster.create(event).catch((error: unknown) => {
    if (!hasStatus(error, 409)) log.error("Could not record an event", { error: messageOf(error) });
  });
}
