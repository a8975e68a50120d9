import type { Repeats } from "./repeats.js";
import { persists, repeated } from "./repeats.js";
import type { PodRequest, Target } from "./requests.js";
import { accessKey, deniedByName, grantKey, hasSucceeded, isWrite, targetKey } from "./requests.js";

/** An expired version and a request to slow down are part of any controller's day. */
const ORDINARY_FAILURES = [410, 429];
/** So are an absent object and a conflict, unless the write never gets past them. */
const PASSING_FAILURES = [404, 409];
const TIMES_KEPT = 3;

export interface Writes {
  /** The latest. */
  request: PodRequest;
  count: number;
  /** Of the last few. */
  times: number[];
}

interface Failures extends Repeats {
  /** The latest. */
  request: PodRequest;
}

function isAlreadyThere({ verb, status }: PodRequest): boolean {
  return verb === "create" && status === 409;
}

/** Why a write was refused, less the values and names that differ from one try to the next. */
function causesOf({ status, causes, message }: PodRequest): string[] {
  const all = causes.length > 0 ? causes : [message.replace(/"[^"]*"|[\w-]*\d[\w-]*/g, "")];
  return all.map((cause) => `${status} ${cause}`);
}

/** What one version's pods have asked of the API server. Its size follows the objects, and not the requests. */
export class Activity {
  /** When a pod last made a request that it had not made before. Retries and polling do not move it. */
  lastNewAt = 0;
  /** By `accessKey`. */
  readonly denials = new Map<string, PodRequest>();
  /** Those that succeeded, by `targetKey`. */
  readonly writes = new Map<string, Writes>();
  /** The writes that failed and have not succeeded since, by `targetKey` and then by their causes. */
  readonly #failures = new Map<string, Map<string, Failures>>();
  /** By `accessKey`. */
  readonly #allowed = new Set<string>();
  /** `VERB KEY` for each request that succeeded, with `write` for any write, and `exists` for a create that came late. */
  readonly #outcomes = new Set<string>();
  readonly #reads = new Map<string, number>();
  readonly #seen = new Set<string>();
  #hasWrittenBesidesStatus = false;

  /** `isJudged` is false for a pod of the version that is on its way out, whose failures are not the new one's. */
  note(request: PodRequest, isJudged = true): void {
    const { pod, verb, status, denied, at } = request;
    const key = targetKey(request.target);
    const signature = `${pod} ${verb} ${key} ${status} ${denied ? grantKey(request) : ""}`;
    if (!this.#seen.has(signature)) this.lastNewAt = Math.max(this.lastNewAt, at);
    this.#seen.add(signature);
    if (isWrite(request) && hasSucceeded(request)) {
      const { count = 0, times = [] } = this.writes.get(key) ?? {};
      this.writes.set(key, { request, count: count + 1, times: [...times.slice(1 - TIMES_KEPT), at] });
      this.#outcomes.add(`${verb} ${key}`);
    }
    if (!isJudged) return;
    if (verb === "list" || verb === "watch") this.#reads.set(`${request.target.resource}.${request.target.group}`, at);
    if (denied) return void this.denials.set(accessKey(request), request);
    this.#allowed.add(accessKey(request));
    if (verb === "get" && hasSucceeded(request)) this.#outcomes.add(`get ${key}`);
    if (isWrite(request)) this.#noteWrite(request, key);
  }

  #noteWrite(request: PodRequest, key: string): void {
    const { verb, status, target, subresource, at } = request;
    if (hasSucceeded(request)) {
      this.#outcomes.add(`write ${key}`);
      this.#failures.delete(key);
      this.#hasWrittenBesidesStatus ||= target.resource !== "leases" && subresource !== "status";
      return;
    }
    if (isAlreadyThere(request)) this.#outcomes.add(`exists ${key}`);
    const mayFail = verb.startsWith("delete") || target.resource === "leases";
    if (ORDINARY_FAILURES.includes(status) || (mayFail && PASSING_FAILURES.includes(status))) return;
    const [byCauses, causes] = [this.#failures.get(key) ?? new Map<string, Failures>(), causesOf(request).join()];
    this.#failures.set(key, byCauses.set(causes, { ...repeated(byCauses.get(causes), at), request }));
  }

  /** After a restart, all that these pods do is new again, and what was refused them may be tried anew. */
  forget(pods: readonly string[]): void {
    for (const signature of this.#seen)
      if (pods.some((pod) => signature.startsWith(`${pod} `))) this.#seen.delete(signature);
    for (const byCauses of this.#failures.values())
      for (const [causes, { request }] of byCauses) if (pods.includes(request.pod)) byCauses.delete(causes);
  }

  get #allFailures(): Failures[] {
    return [...this.#failures.values()].flatMap((byCauses) => [...byCauses.values()]);
  }

  /** The writes that failed in any way, and have not succeeded since. */
  get failedWrites(): PodRequest[] {
    return this.#allFailures.map(({ request }) => request);
  }

  /** Those of them that the operator does not get past. One that reads what it could not create has what it wanted. */
  refusalsAt(now: number): PodRequest[] {
    const stands = (failures: Failures): boolean => {
      const { request } = failures;
      const has = (outcome: string): boolean => this.#outcomes.has(`${outcome} ${targetKey(request.target)}`);
      if (!PASSING_FAILURES.includes(request.status)) return true;
      return persists(failures, now) && !has("write") && !(isAlreadyThere(request) && has("get"));
    };
    return this.#allFailures.filter(stands).map(({ request }) => request);
  }

  /** Whether this version's writes to that object failed for all the same causes. */
  hasFailedAlike(request: PodRequest): boolean {
    const key = targetKey(request.target);
    if (isAlreadyThere(request)) return this.#outcomes.has(`exists ${key}`);
    const known = [...(this.#failures.get(key)?.values() ?? [])].flatMap((failures) => causesOf(failures.request));
    return causesOf(request).every((cause) => known.includes(cause));
  }

  /** Whether it has changed anything but a Lease or a status. */
  get hasWrittenBesidesStatus(): boolean {
    return this.#hasWrittenBesidesStatus;
  }

  /** Whether this version was denied that same request throughout. */
  wasAlwaysDenied(request: PodRequest): boolean {
    return this.denials.has(accessKey(request)) && !this.#allowed.has(accessKey(request));
  }

  /** The denials that the control did not have. Where it did without that permission for another name, the name is kept. */
  denialsUnlike(control: Activity): PodRequest[] {
    const lacked = new Set([...control.denials.values()].filter((each) => control.wasAlwaysDenied(each)).map(grantKey));
    return [...this.denials.values()]
      .filter((request) => !control.wasAlwaysDenied(request))
      .map((request) => (lacked.has(grantKey(request)) ? deniedByName(request) : request));
  }

  /** When a pod last listed or watched one of these, given as `PLURAL.GROUP`. With none, any request counts. */
  lastReadOf(resources: readonly string[]): number {
    return resources.length === 0
      ? this.lastNewAt
      : Math.max(0, ...resources.map((name) => this.#reads.get(name) ?? 0));
  }

  /** The objects besides Leases that were written after this time. */
  writesSince(time: number): Writes[] {
    return [...this.writes.values()].filter(
      ({ request, times }) => request.target.resource !== "leases" && times.some((at) => at > time),
    );
  }

  /** By its name, or by deleting its collection. */
  hasWritten(target: Target): boolean {
    return (
      this.writes.has(targetKey(target)) || this.#outcomes.has(`deletecollection ${targetKey({ ...target, name: "" })}`)
    );
  }

  /** Whether it created an object with `generateName` in that collection. The audit log does not give the name. */
  hasGeneratedBeside(target: Target): boolean {
    return this.#outcomes.has(`create ${targetKey({ ...target, name: "" })}`);
  }
}

function intervalOf({ times }: Writes): number {
  return times.length > 1 ? (Math.max(...times) - Math.min(...times)) / (times.length - 1) : Infinity;
}

/**
 * The writes that the control did not have at its end. An object that is written no more stands for one of its kind that
 * is written about as often, as when an operator labels its own pod, or its lock has another name.
 */
export function unlikeControl(writes: readonly Writes[], control: readonly Writes[]): Writes[] {
  const keyOf = ({ request }: Writes): string => targetKey(request.target);
  const kindOf = ({ request: { target } }: Writes): string => `${target.resource}.${target.group}`;
  const [known, current] = [new Set(control.map(keyOf)), new Set(writes.map(keyOf))];
  const spare = new Set(control.filter((each) => !current.has(keyOf(each))));
  const succeedsOne = (each: Writes): boolean =>
    [...spare].some(
      (old) => kindOf(old) === kindOf(each) && intervalOf(old) <= 2 * intervalOf(each) && spare.delete(old),
    );
  return writes
    .toSorted((a, b) => b.times.length - a.times.length)
    .filter((each) => !known.has(keyOf(each)) && !succeedsOne(each));
}
