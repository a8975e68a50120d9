import type { Finished, Progress, ReleaseEvent } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import { findingsText, notCheckedText } from "../report/findings-text.js";
import { finishedText, paragraphs, progressBlock, progressLine } from "../report/progress-text.js";
import { painterFor, printable } from "../report/terminal-text.js";
import { isLive, print, printJson, say } from "./streams.js";

/** Where progress goes. `note` writes a line that stays. */
interface ProgressView {
  show(progress: Progress): void;
  note(text: string): void;
  end(): void;
}

function plainLines(): ProgressView {
  let last = "";
  return {
    show(progress) {
      const line = progressLine(progress);
      if (line !== last) say((last = line));
    },
    note: say,
    end() {},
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
export async function eventPrinter(format: string): Promise<EventPrinter> {
  if (format === "json") return { onEvent: (event) => printJson(event, 0), onNotice: say };
  const view = isLive(process.stderr) ? await liveBar(process.stderr) : plainLines();
  const paint = painterFor(process.stdout);
  const findings: Finding[] = [];
  const printFindings = (): void => {
    if (findings.length === 0) return;
    view.end();
    print(`${findingsText(findings.splice(0), paint)}\n`);
  };
  const finish = (finished: Finished): void => {
    view.end();
    // After a rollout the server has judged it all, so what could not be checked beforehand is of no more use.
    const notChecked = finished.outcome === "refused" ? (finished.notChecked ?? []) : [];
    print(paragraphs(notCheckedText(notChecked, paint), finishedText(finished, paint)));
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
