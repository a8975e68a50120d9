import type { Finished, ReleaseEvent } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import { findingsText, notCheckedText } from "../report/findings-text.js";
import { finishedText, paragraphs, progressBlock, progressLine } from "../report/progress-text.js";
import { painterFor } from "../report/terminal-text.js";
import { type OutputFlags, verbosityOf } from "./flags.js";
import { progressView } from "./progress-view.js";
import { print, printJson, say } from "./streams.js";

export interface EventPrinter {
  onEvent: (event: ReleaseEvent) => void;
  onNotice: (text: string) => void;
}

/** Findings and the outcome are results, for standard output. Progress is not, unless it is asked for as JSON. */
export async function eventPrinter(flags: OutputFlags): Promise<EventPrinter> {
  if (flags.output === "json") return { onEvent: (event) => printJson(event, 0), onNotice: say };
  const verbosity = verbosityOf(flags);
  const view = await progressView(flags, { line: progressLine, block: progressBlock });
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
