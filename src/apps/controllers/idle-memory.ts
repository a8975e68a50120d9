import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const EVERY_MS = 5000;
const IDLE_UTILIZATION = 0.05;
const WORTH_BYTES = 12e6;
/** V8 gives its young space back only at a collection that follows some quiet seconds since an earlier one. */
const TRIMS_IN_A_ROW = 3;

export interface Heap {
  bytes(): number;
  collect(): void;
}

/** Gives what to call at each interval, with whether the process was idle in it. */
export function heapTrimmer(heap: Heap): (isIdle: boolean) => void {
  let [trimmedTo, trims] = [heap.bytes(), 0];
  return (isIdle) => {
    if (!isIdle) trims = 0;
    else if (trims > 0 || heap.bytes() > trimmedTo + WORTH_BYTES) {
      heap.collect();
      trims = (trims + 1) % TRIMS_IN_A_ROW;
      if (trims === 0) trimmedTo = heap.bytes();
    }
  };
}

/** V8 keeps the heap of its busiest moment while little is allocated, and a controller is idle nearly always. */
export function trimMemoryWhenIdle(): void {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc") as () => void;
  const trim = heapTrimmer({ bytes: () => getHeapStatistics().total_heap_size, collect });
  let load = performance.eventLoopUtilization();
  setInterval(() => {
    trim(performance.eventLoopUtilization(load).utilization < IDLE_UTILIZATION);
    load = performance.eventLoopUtilization();
  }, EVERY_MS).unref();
}
