import { fullNameOf, nameOf } from "../../core/k8s/object.js";
import { shortened } from "../../core/primitives/wording.js";
import type { Finished, Progress, Wait } from "../../core/release/events.js";
import { type Painter, printable, printableLine } from "./terminal-text.js";

const AIMS: Record<Progress["operation"], string> = {
  install: "Working towards",
  upgrade: "Working towards",
  rollback: "Working towards",
  uninstall: "Removing",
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

const MOST_LISTED = 50;

export function waitsText(heading: string, waits: readonly Wait[] = [], paint: Painter): string {
  if (waits.length === 0) return "";
  const lines = waits
    .slice(0, MOST_LISTED)
    .map(({ object, reason }) => `  ${printableLine(`${fullNameOf(object)}: ${reason}`)}`);
  const rest = waits.length > MOST_LISTED ? [`  and ${waits.length - MOST_LISTED} more, which -o json lists`] : [];
  return [paint("bold", heading), ...lines, ...rest].join("\n");
}

export function paragraphs(...parts: string[]): string {
  return parts.filter((part) => part !== "").join("\n\n");
}

/** The outcome comes last, where a terminal leaves it in view. */
export function finishedText({ outcome, message, failures = [], notVerified, kept }: Finished, paint: Painter): string {
  return paragraphs(
    waitsText("Not verified", notVerified, paint),
    waitsText("Kept", kept, paint),
    waitsText("Not done", failures.length > 1 ? failures : [], paint),
    paint(outcome === "succeeded" ? "green" : "red", printable(message)),
  );
}
