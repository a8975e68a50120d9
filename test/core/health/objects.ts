import type { Evidence } from "../../../src/core/health/health.js";
import { healthOf } from "../../../src/core/health/health-of.js";

export const DELETED = { deletionTimestamp: "2025-01-01T00:00:00Z" };

/** A maker of objects named `web`, at generation 2. */
export function kind(apiVersion: string, name: string, baseStatus = {}) {
  return (status: object = {}, spec: object = {}, metadata: object = {}): any => ({
    apiVersion,
    kind: name,
    metadata: { name: "web", uid: `${name}-uid`, generation: 2, ...metadata },
    spec,
    status: { ...baseStatus, ...status },
  });
}

export const workload = (name: string) => kind("apps/v1", name, { observedGeneration: 2 });
export const deployment = workload("Deployment");
export const job = kind("batch/v1", "Job");
export const pod = kind("v1", "Pod");

/** Each is `Type=Status`, then perhaps a reason and a message. */
export function conditions(...texts: string[]) {
  const parsed = texts.map((text) => {
    const [type, status, reason, ...words] = text.split(/[= ]/);
    return { type, status, reason, message: words.join(" ") };
  });
  return { conditions: parsed };
}

export const event = (about: any, type: string, reason: string, more: object = {}): any => ({
  apiVersion: "v1",
  kind: "Event",
  metadata: { name: "event" },
  involvedObject: { uid: about.metadata.uid },
  type,
  reason,
  ...more,
});

export function verdict(object: any, evidence?: Evidence): string {
  const health = healthOf(object, evidence);
  return health.state === "healthy" ? "healthy" : `${health.state}: ${health.reason}`;
}

export type Row = [object: any, expected: string, evidence?: Evidence];
