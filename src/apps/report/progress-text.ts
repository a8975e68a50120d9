import { fullNameOf, nameOf } from "../../core/k8s/object.js";
import { groupBy, listed, shortened } from "../../core/primitives/index.js";
import type { Finished, Progress, Wait } from "../../core/release/events.js";
import { type Painter, printable, printableLine, type Verbosity } from "./terminal-text.js";

const AIMS: Record<Progress["operation"], string> = {
  install: "Working towards",
  upgrade: "Working towards",
  rollback: "Working towards",
  uninstall: "Removing",
  forget: "Giving up",
};

export function countText({ done, total, percent }: Pick<Progress, "done" | "total" | "percent">): string {
  return `${done} of ${total} done (${percent}% complete)`;
}

function waitText({ object, reason }: Wait): string {
  return `${nameOf(object)}: ${reason}`;
}

/** `Working towards 2.19.1: 640 of 664 done (96% complete), waiting on deployment/web: 1 of 2 ready` */
export function progressLine(progress: Progress): string {
  const [first, ...others] = progress.waitingOn;
  const waiting = first
    ? `, waiting on ${waitText(first)}${others.length > 0 ? ` (and ${others.length} more)` : ""}`
    : "";
  const { hop } = progress;
  const place = hop ? `, hop ${hop.number} of ${hop.of} (${hop.release} ${hop.version})` : "";
  return printableLine(`${AIMS[progress.operation]} ${progress.version}: ${countText(progress)}${place}${waiting}`);
}

const WAITS_SHOWN = 5;
const WIDEST_BAR = 40;

export function barText({ done, total }: Pick<Progress, "done" | "total">, columns: number, paint: Painter): string {
  const width = Math.max(10, Math.min(WIDEST_BAR, columns - 2));
  const filled = Math.floor((width * done) / Math.max(1, total));
  return `${paint("green", "█".repeat(filled))}${paint("dim", "░".repeat(width - filled))}`;
}

/** What a terminal shows, and redraws. */
export function progressBlock(progress: Progress, columns: number, paint: Painter): string {
  const waits = progress.waitingOn
    .slice(0, WAITS_SHOWN)
    .map((wait) => shortened(printableLine(`  waiting on ${waitText(wait)}`), columns * 3));
  const hidden = progress.waitingOn.length - waits.length;
  return [
    progressLine({ ...progress, waitingOn: [] }),
    barText(progress, columns, paint),
    ...waits,
    ...(hidden > 0 ? [`  and on ${hidden} more`] : []),
  ].join("\n");
}

const MAX_LISTED = 50;
const MAX_NAMED = 5;

/** Many objects with one reason share a line. */
export function waitsText(
  heading: string,
  waits: readonly Wait[] | undefined,
  paint: Painter,
  verbosity: Verbosity = "normal",
): string {
  if (!waits?.length) return "";
  const lines = [...groupBy(waits, ({ reason }) => reason)].flatMap(([reason, same]) =>
    same.length > MAX_NAMED && verbosity !== "verbose"
      ? `${listed(
          same.map(({ object }) => nameOf(object)),
          MAX_NAMED,
        )}: ${reason}`
      : same.map(({ object }) => `${fullNameOf(object)}: ${reason}`),
  );
  const hidden = verbosity === "verbose" ? 0 : lines.splice(MAX_LISTED).length;
  const rest = hidden > 0 ? [`and ${hidden} more, which --verbose lists`] : [];
  return [paint("bold", heading), ...[...lines, ...rest].map((line) => `  ${printableLine(line)}`)].join("\n");
}

const NOTES_LINES = 20;

/** A chart's NOTES.txt, cut where it would bury the findings. */
export function chartNotesText(notes: string | undefined, paint: Painter, verbosity: Verbosity): string {
  if (!notes) return "";
  const lines = printable(notes).split("\n");
  const hidden = verbosity === "verbose" ? 0 : lines.splice(NOTES_LINES).length;
  const rest = hidden > 0 ? [`and ${hidden} more lines, which --verbose shows`] : [];
  return [paint("bold", "The chart's notes"), ...[...lines, ...rest].map((line) => `  ${line}`.trimEnd())].join("\n");
}

export function paragraphs(...parts: string[]): string {
  return parts.filter((part) => part !== "").join("\n\n");
}

/** The outcome comes last, where a terminal leaves it in view. */
export function finishedText(finished: Finished, paint: Painter, verbosity: Verbosity = "normal"): string {
  const { outcome, message, failures = [], notVerified, kept } = finished;
  const ending = paragraphs(
    waitsText("Not done", failures.length > 1 ? failures : [], paint, verbosity),
    paint(outcome === "succeeded" ? "green" : "red", printable(message)),
  );
  if (verbosity === "quiet") return outcome === "succeeded" ? "" : ending;
  return paragraphs(
    chartNotesText(finished.notes, paint, "verbose"),
    waitsText("Not verified", notVerified, paint, verbosity),
    waitsText("Kept", kept, paint, verbosity),
    ending,
  );
}
