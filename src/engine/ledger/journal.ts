import { jsonEqual } from "../../core/primitives/json.js";
import type { Progress } from "../../core/release/events.js";
import type { Inventory } from "../../core/release/inventory.js";
import type { Ledger } from "./ledger.js";
import type { ReleaseLock } from "./lock.js";
import { doneStepsOf, encodeSteps, type LedgerRecord, type RevisionRecord, summaryOf } from "./record.js";
import { StepTimes } from "./step-times.js";

/** How long a change may wait for others to share its write. A step waits the longer, the more of them there are. */
const DELAY_MS = { shortest: 200, perStep: 1.5, longest: 1000 };
/** The head is one Secret, so its lists are cut. */
const MAX_LISTED = 200;

export function progressOf(record: RevisionRecord): Progress {
  const { operation, version, revision, done, total, percent } = summaryOf(record);
  return { operation, version, revision, done, total, percent, waitingOn: record.waitingOn };
}

export interface JournalListener {
  /** Receives only what is stored, so that no crash can take back a count that was shown. */
  onProgress(progress: Progress): void;
  /** A write in the background failed. Work must stop, since it could no longer be recorded. */
  onFailure(error: unknown): void;
}

export type Ending = Pick<RevisionRecord, "state" | "message" | "waitingOn" | "notVerified" | "kept">;

/** What a run has to say besides its count. */
export type Notes = Pick<RevisionRecord, "waitingOn" | "unproven" | "kept">;

function cutToSize(notes: Notes & Pick<Ending, "notVerified">): Partial<RevisionRecord> {
  const [waitingOn, unproven, kept, notVerified] = [notes.waitingOn, notes.unproven, notes.kept, notes.notVerified].map(
    (list) => list?.slice(0, MAX_LISTED),
  );
  return { waitingOn, unproven, kept, notVerified };
}

/** Records the running revision's progress in the ledger, in batches. */
export class Journal {
  readonly #ledger: Ledger;
  readonly #lock: ReleaseLock;
  readonly #listener: JournalListener;
  readonly #done: Set<number>;
  readonly #times: StepTimes;
  #revision: RevisionRecord;
  #timer: { handle: NodeJS.Timeout; dueAt: number } | undefined;
  #writing: Promise<void> = Promise.resolve();
  #notes: () => Notes = () => ({ waitingOn: [] });
  #isClosed = false;

  /** The ledger's latest revision is the one that runs. */
  constructor(ledger: Ledger, lock: ReleaseLock, listener: JournalListener) {
    this.#ledger = ledger;
    this.#lock = lock;
    this.#listener = listener;
    this.#revision = ledger.latest as RevisionRecord;
    this.#done = doneStepsOf(this.#revision);
    const { total, times = [], startedAt } = this.#revision;
    const start = Date.parse(startedAt);
    this.#times = new StepTimes(total, times, () => Math.max(0, Date.now() - start));
  }

  isDone(step: number): boolean {
    return this.#done.has(step);
  }

  /** Gives the way to end the step's time. One that an earlier attempt has done keeps the time that it took then. */
  time(step: number): () => void {
    return this.#done.has(step) ? () => {} : this.#times.begin(step);
  }

  markDone(step: number): void {
    if (this.#done.has(step)) return;
    this.#done.add(step);
    const { shortest, perStep, longest } = DELAY_MS;
    this.#schedule(Math.max(shortest, Math.min(longest, this.#revision.total * perStep)));
  }

  /** `notes` is called when a write is due, so that a step is never on record without what it had to say. */
  follow(notes: () => Notes): void {
    this.#notes = notes;
  }

  notesChanged(): void {
    this.#schedule(DELAY_MS.longest);
  }

  async passNoReturn(what: string): Promise<void> {
    this.#revision = { ...this.#revision, pastNoReturn: this.#revision.pastNoReturn ?? what };
    await this.flush();
  }

  /** Resolves once all that was marked so far is stored. */
  flush(): Promise<void> {
    return this.#enqueue(async () => {
      if (!this.#isClosed) await this.#write(cutToSize(this.#notes()), {});
    });
  }

  /** The last step is stored together with success, so that 100% is never seen without it. */
  close(ending: Ending, inventory: Inventory): Promise<void> {
    this.#isClosed = true;
    return this.#enqueue(async () => {
      this.#lock.assertHeld();
      const stored = await this.#ledger.storeInventory(inventory, { signal: this.#lock.lost });
      if (ending.state === "succeeded") this.#done.add(this.#revision.total - 1);
      const notes = cutToSize({ ...this.#notes(), ...ending });
      await this.#write({ ...ending, ...notes, finishedAt: new Date().toISOString() }, { inventory: stored });
    });
  }

  /** Stops writing, and leaves the revision running for the caller to end. */
  async detach(): Promise<void> {
    await this.flush();
    this.#isClosed = true;
  }

  #schedule(delayMs: number): void {
    const dueAt = performance.now() + delayMs;
    if (this.#isClosed || (this.#timer && this.#timer.dueAt <= dueAt)) return;
    clearTimeout(this.#timer?.handle);
    const flush = (): void => void this.flush().catch((error: unknown) => this.#listener.onFailure(error));
    this.#timer = { handle: setTimeout(flush, delayMs), dueAt };
  }

  #enqueue(write: () => Promise<void>): Promise<void> {
    clearTimeout(this.#timer?.handle);
    this.#timer = undefined;
    this.#writing = this.#writing.then(write, write);
    return this.#writing;
  }

  async #write(changes: Partial<RevisionRecord>, head: Partial<LedgerRecord>): Promise<void> {
    const current = this.#ledger.record as LedgerRecord;
    const revision = { ...this.#revision, ...changes, doneSteps: encodeSteps(this.#done, this.#revision.total) };
    const withTimes = (times: RevisionRecord["times"]): LedgerRecord => ({
      ...current,
      ...head,
      revisions: [...current.revisions.slice(0, -1), { ...revision, times }],
    });
    // Times go along with other changes, and never cost a write of their own.
    if (jsonEqual(withTimes(this.#ledger.latest?.times), current)) return;
    this.#lock.assertHeld();
    await this.#ledger.commit(withTimes(this.#times.longest()), { signal: this.#lock.lost });
    this.#listener.onProgress(progressOf(revision));
  }
}
