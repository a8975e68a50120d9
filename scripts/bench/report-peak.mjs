// Loaded before a program, it gives the kernel's own high-water mark and count of CPU time.
import { readFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

/** On Linux `maxRSS` starts at the size of the parent, which a child keeps across `exec`. */
function peakKilobytes() {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS;
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1]);
}

if (isMainThread) {
  process.on("exit", () => {
    const { userCPUTime, systemCPUTime } = process.resourceUsage();
    process.stderr.write(`peak-kilobytes ${peakKilobytes()} cpu-microseconds ${userCPUTime + systemCPUTime}\n`);
  });
}
