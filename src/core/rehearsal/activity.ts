import type { PodRequest, Target } from "./requests.js";
import { hasSucceeded, isWrite, targetKey } from "./requests.js";

/** An absent object, a conflict and a request to slow down are part of any controller's day. */
const ORDINARY_FAILURES = [404, 409, 410, 429];
const TIMES_KEPT = 3;

export interface Writes {
  /** The latest. */
  request: PodRequest;
  count: number;
  /** Of the last few. */
  times: number[];
}

export function grantKey({ account, denied }: Pick<PodRequest, "account" | "denied">): string {
  return JSON.stringify([account, denied]);
}

/** What one version's pods have asked of the API server. Its size follows the objects, and not the requests. */
export class Activity {
  /** When a pod last made a request that it had not made before. Retries and polling do not move it. */
  lastNewAt = 0;
  /** By `grantKey`. */
  readonly denials = new Map<string, PodRequest>();
  /** The writes that were refused and have not succeeded since, by `targetKey`. */
  readonly refusals = new Map<string, PodRequest>();
  /** Those that succeeded, by `targetKey`. */
  readonly writes = new Map<string, Writes>();
  readonly #reads = new Map<string, number>();
  readonly #seen = new Set<string>();

  /** `isJudged` is false for a pod of the version that is on its way out, whose failures are not the new one's. */
  note(request: PodRequest, isJudged = true): void {
    const { pod, verb, status, denied, at } = request;
    const key = targetKey(request.target);
    const signature = `${pod} ${verb} ${key} ${status} ${denied ? grantKey(request) : ""}`;
    if (!this.#seen.has(signature)) this.lastNewAt = Math.max(this.lastNewAt, at);
    this.#seen.add(signature);
    if (isJudged && (verb === "list" || verb === "watch"))
      this.#reads.set(`${request.target.resource}.${request.target.group}`, at);
    if (denied && isJudged) this.denials.set(grantKey(request), request);
    if (denied || !isWrite(request)) return;
    if (hasSucceeded(request)) {
      const { count = 0, times = [] } = this.writes.get(key) ?? {};
      this.writes.set(key, { request, count: count + 1, times: [...times.slice(1 - TIMES_KEPT), at] });
      this.refusals.delete(key);
    } else if (isJudged && !ORDINARY_FAILURES.includes(status)) this.refusals.set(key, request);
  }

  /** After a restart, all that these pods do is new again, and what was refused them may be tried anew. */
  forget(pods: readonly string[]): void {
    for (const signature of this.#seen)
      if (pods.some((pod) => signature.startsWith(`${pod} `))) this.#seen.delete(signature);
    for (const [key, { pod }] of this.refusals) if (pods.includes(pod)) this.refusals.delete(key);
  }

  /** When a pod last listed or watched one of these, given as `PLURAL.GROUP`. With none, any request counts. */
  lastReadOf(resources: readonly string[]): number {
    return resources.length === 0
      ? this.lastNewAt
      : Math.max(0, ...resources.map((name) => this.#reads.get(name) ?? 0));
  }

  /** The objects besides Leases that were written after this time, and at least so many times. */
  writesSince(time: number, least = 1): Writes[] {
    return [...this.writes.values()].filter(
      ({ request, times }) => request.target.resource !== "leases" && times.filter((at) => at > time).length >= least,
    );
  }

  /** By its name, or as part of its collection. */
  hasWritten(target: Target): boolean {
    return this.writes.has(targetKey(target)) || this.writes.has(targetKey({ ...target, name: "" }));
  }
}
