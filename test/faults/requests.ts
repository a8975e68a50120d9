// What the schedules and the invariants need to know of a request.
import { MUST_NOT_EXIST } from "../../src/core/k8s/object.js";
import { isWrite } from "../engine/operations/apply/scene.js";
import type { ProxiedRequest } from "../support/fault-proxy.js";

/** A request that went through one of a run's proxies. */
export interface Sent {
  /** Such as `PATCH deployments/baker #2`: the same in each run, however concurrent requests interleave. */
  name: string;
  home: string;
  request: ProxiedRequest;
}

export { isWrite };

export const isOnLease = ({ path }: ProxiedRequest) => path.includes("/leases");
export const isAccepted = ({ status = 500 }: ProxiedRequest) => status < 300;

export function isCreation({ method, body }: ProxiedRequest): boolean {
  return method === "POST" || body?.metadata?.resourceVersion === MUST_NOT_EXIST;
}

/** Without what differs from run to run: the namespace, digests, generated names and times. */
export function generalized(text: string, home: string): string {
  return text
    .replaceAll(home, "HOME")
    .replace(/\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b/g, "UID")
    .replace(/\b[\da-f]{12,}\b/g, "DIGEST")
    .replace(/\b\d{8}-\d{6}\b|\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME")
    .replace(/\b(baker|kiln)-[\da-z]{6,10}(-[\da-z]{5})?\b|\b(install|prepare)-[\da-z]{5,10}\b/g, "$1$3-GENERATED");
}

/** Gives a function that names each request of one pawl. */
export function namer(home: string): (request: ProxiedRequest) => string {
  const counts = new Map<string, number>();
  return ({ method, path, query }) => {
    const verb = query.watch ? "WATCH" : query.dryRun ? `DRY-${method}` : method;
    const subject = path.replace(/^\/(api|apis\/[^/]+)\/v\w+\/(namespaces\/[^/]+\/(?=.))?/, "");
    const stem = `${verb} ${generalized(subject, home).replace(/^events\/.*/, "events")}`;
    counts.set(stem, (counts.get(stem) ?? 0) + 1);
    return `${stem} #${counts.get(stem)}`;
  };
}
