/** A claim that no other job can run beside. */
export const EVERYTHING = "*";

export interface Job {
  /** Names that the job must have to itself. */
  claims: ReadonlySet<string>;
  run(): Promise<void>;
}

function collide({ claims: a }: Job, { claims: b }: Job): boolean {
  return a.has(EVERYTHING) || b.has(EVERYTHING) || [...a].some((name) => b.has(name));
}

/** Runs up to `lanes` jobs at once, never two that share a claim. Those with most rivals go first, to keep the end short. */
export async function runInLanes(jobs: readonly Job[], lanes: number): Promise<void> {
  const rivalsOf = (job: Job): number =>
    job.claims.has(EVERYTHING) ? -1 : jobs.filter((other) => collide(job, other)).length;
  const rivals = new Map(jobs.map((job) => [job, rivalsOf(job)]));
  const waiting = jobs.toSorted((a, b) => (rivals.get(b) ?? 0) - (rivals.get(a) ?? 0));
  const running = new Map<Job, Promise<unknown>>();
  const isFree = (job: Job): boolean =>
    running.size < lanes && ![...running.keys()].some((other) => collide(job, other));
  while (waiting.length > 0 || running.size > 0) {
    const job = waiting.find(isFree);
    if (job) {
      waiting.splice(waiting.indexOf(job), 1);
      running.set(
        job,
        job.run().then(() => running.delete(job)),
      );
    } else await Promise.race(running.values());
  }
}
