import type { Finished, Progress, ReleaseEvent } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import { findingsText, notCheckedText } from "../report/findings-text.js";
import { finishedText, paragraphs, progressBlock, progressLine } from "../report/progress-text.js";
import { painterFor, printable } from "../report/terminal-text.js";
import { type OutputFlags, verbosityOf } from "./flags.js";
import { isLive, print, printJson, say } from "./streams.js";

/** Where progress goes. `note` writes a line that stays. */
interface ProgressView {
  show(progress: Progress): void;
  note(text: string): void;
  end(): void;
}

const LINE_EVERY_MS = 2000;
const NO_PROGRESS: ProgressView = { show() {}, note() {}, end() {} };

/** For a log. Of the lines within one interval only the last is written. */
function plainLines(intervalMs: number): ProgressView {
  let [written, latest] = ["", ""];
  let timer: NodeJS.Timeout | undefined;
  const flush = (): void => {
    clearTimeout(timer);
    timer = undefined;
    if (latest === written) return;
    say((written = latest));
    if (intervalMs > 0) timer = setTimeout(flush, intervalMs).unref();
  };
  return {
    show(progress) {
      latest = progressLine(progress);
      if (!timer) flush();
    },
    note(text) {
      flush();
      say(text);
    },
    end: flush,
  };
}

async function liveBar(stream: NodeJS.WriteStream): Promise<ProgressView> {
  const { createLogUpdate } = await import("log-update");
  // Hiding the cursor would install signal handlers that end the process before the lock is freed.
  const redraw = createLogUpdate(stream, { showCursor: true });
  let block = "";
  return {
    show: (progress) => redraw((block = progressBlock(progress, stream.columns || 80, painterFor(stream)))),
    note(text) {
      redraw.clear();
      stream.write(`${printable(text)}\n`);
      if (block !== "") redraw(block);
    },
    end() {
      if (block !== "") redraw.done();
      block = "";
    },
  };
}

export interface EventPrinter {
  onEvent: (event: ReleaseEvent) => void;
  onNotice: (text: string) => void;
}

/** Findings and the outcome are results, for standard output. Progress is not, unless it is asked for as JSON. */
export async function eventPrinter(flags: OutputFlags): Promise<EventPrinter> {
  if (flags.output === "json") return { onEvent: (event) => printJson(event, 0), onNotice: say };
  const verbosity = verbosityOf(flags);
  let view = flags.quiet ? NO_PROGRESS : plainLines(flags.verbose ? 0 : LINE_EVERY_MS);
  if (!flags.quiet && isLive(process.stderr)) view = await liveBar(process.stderr);
  const paint = painterFor(process.stdout);
  const findings: Finding[] = [];
  const printFindings = (): void => {
    const text = findingsText(findings.splice(0), paint, verbosity);
    if (text === "") return;
    view.end();
    print(`${text}\n`);
  };
  const finish = (finished: Finished): void => {
    view.end();
    // After a rollout the server has validated it all, so what could not be checked beforehand is of no more use.
    const notChecked = finished.outcome === "refused" && !flags.quiet ? (finished.notChecked ?? []) : [];
    print(paragraphs(notCheckedText(notChecked, paint), finishedText(finished, paint, verbosity)));
  };
  return {
    onNotice: (text) => view.note(text),
    onEvent(event) {
      if (event.type === "finding") return void findings.push(event);
      printFindings();
      if (event.type === "progress") view.show(event);
      else finish(event);
    },
  };
}
