import { percentOf } from "../../core/release/events.js";
import { barText, countText } from "../report/progress-text.js";
import { painterFor } from "../report/terminal-text.js";
import { isLive, say } from "./streams.js";

export interface CountBar {
  show: (done: number, total: number) => void;
  end: () => void;
}

const QUIET_MS = 5000;

/** A bar on a terminal. A log gets a line now and then. */
export async function countBar(label: string): Promise<CountBar> {
  const stream = process.stderr;
  const line = (done: number, total: number): string =>
    `${label}: ${countText({ done, total, percent: percentOf(done, total) })}`;
  if (isLive(stream)) {
    const redraw = (await import("log-update")).createLogUpdate(stream, { showCursor: true });
    const bar = (done: number, total: number): string =>
      barText({ done, total }, stream.columns || 80, painterFor(stream));
    return { show: (done, total) => redraw(`${line(done, total)}\n${bar(done, total)}`), end: () => redraw.clear() };
  }
  let last = performance.now();
  return {
    show(done, total) {
      if (done < total && performance.now() - last < QUIET_MS) return;
      last = performance.now();
      say(line(done, total));
    },
    end() {},
  };
}
