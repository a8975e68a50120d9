import type { PodRequest } from "./requests.js";
import { hasSucceeded, isWrite, targetKey } from "./requests.js";

const LOCK_RESOURCES = ["leases", "configmaps", "endpoints"];
/** Another object than a Lease counts as a lock once it has been renewed this often. */
const RENEWALS = 3;

interface Lock {
  holder?: PodRequest;
  renewals: number;
  /** The last read by each pod. */
  readers: Map<string, PodRequest>;
}

/** Whether the process that made a request still runs. */
export type IsAlive = (request: PodRequest) => boolean;

/** Who leads, as the requests show it. A candidate that waits for a lock is silent, and has not begun its work. */
export class Leadership {
  readonly #locks = new Map<string, Lock>();

  note(request: PodRequest): void {
    const { target, verb, pod } = request;
    if (!LOCK_RESOURCES.includes(target.resource) || !hasSucceeded(request)) return;
    const lock = this.#locks.get(targetKey(target)) ?? { renewals: 0, readers: new Map<string, PodRequest>() };
    this.#locks.set(targetKey(target), lock);
    if (verb === "get") lock.readers.set(pod, request);
    else if (isWrite(request)) Object.assign(lock, { holder: request, renewals: lock.renewals + 1 });
  }

  /** The last renewal of each lock whose holder has ended. */
  abandoned(isAlive: IsAlive): PodRequest[] {
    return [...this.#locks.values()].flatMap(({ holder, renewals }) =>
      holder && !isAlive(holder) && (holder.target.resource === "leases" || renewals >= RENEWALS) ? holder : [],
    );
  }

  /** Those of `abandoned` that a running pod has asked for. */
  awaited(isAlive: IsAlive): PodRequest[] {
    return this.abandoned(isAlive).filter(({ target }) =>
      [...(this.#locks.get(targetKey(target))?.readers.values() ?? [])].some(isAlive),
    );
  }
}
