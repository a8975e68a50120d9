import type { Run } from "./run.js";

const READING_LASTS_MS = 1000;

/** Lets the deletions of one stage share a reading of a namespace, or of the whole cluster. */
export function sharedReading<T>(
  read: (run: Run, namespace: string | undefined) => Promise<T>,
): (run: Run, namespace: string | undefined) => Promise<T> {
  type Readings = Map<string | undefined, { at: number; result: Promise<T> }>;
  const byRun = new WeakMap<Run, Readings>();
  return (run, namespace) => {
    const readings: Readings = byRun.get(run) ?? new Map();
    byRun.set(run, readings);
    const last = readings.get(namespace);
    if (last && performance.now() - last.at <= READING_LASTS_MS) return last.result;
    const result = read(run, namespace);
    readings.set(namespace, { at: performance.now(), result });
    return result;
  };
}
