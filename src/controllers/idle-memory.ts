import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const EVERY_MS = 5000;
const IDLE_UTILIZATION = 0.05;
const WORTH_BYTES = 12e6;

/** V8 keeps the heap of its busiest moment while little is allocated, and a controller is idle nearly always. */
export function trimMemoryWhenIdle(): void {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc") as () => void;
  let [load, trimmedTo] = [performance.eventLoopUtilization(), getHeapStatistics().total_heap_size];
  setInterval(() => {
    const isIdle = performance.eventLoopUtilization(load).utilization < IDLE_UTILIZATION;
    if (isIdle && getHeapStatistics().total_heap_size > trimmedTo + WORTH_BYTES) {
      // The first collection finds the garbage, and the second compacts what is left.
      collect();
      collect();
      trimmedTo = getHeapStatistics().total_heap_size;
    }
    load = performance.eventLoopUtilization();
  }, EVERY_MS).unref();
}
