import type { Ref } from "../../k8s/object.js";
import { MINUTE_MS, type Origin } from "../../primitives/index.js";
import type { LogText } from "../../release/cluster-reader.js";
import { type Candidacy, candidacyIn } from "./candidacy.js";
import { type Denial, denialsIn, linesOf } from "./denials.js";
import { type Symptom, symptomsIn } from "./symptoms.js";
import { spanBetween } from "./times.js";

/** The user of a refusal that names none, in a log of unknown origin. */
export const UNNAMED_USER = "";

/** controller-runtime retries a failure at least every 17 minutes. */
const MAX_BACKOFF_MS = 20 * MINUTE_MS;

export interface LoggedDenial extends Denial {
  /** The log went on for long without it. */
  hasCeased: boolean;
}

/** What pawl recognises in a log. It holds none of the log's text but names. */
export interface LogReading extends Omit<LogText, "text"> {
  denials: LoggedDenial[];
  candidacy: Candidacy | undefined;
  symptoms: Symptom[];
}

export function readingOf({ text, file, firstLine }: LogText, writer = UNNAMED_USER): LogReading {
  const lines = linesOf(text);
  const denials = denialsIn(text, writer).map((denial) => ({
    ...denial,
    hasCeased: (spanBetween(lines, denial.lastLine, lines.length) ?? 0) > MAX_BACKOFF_MS,
  }));
  // A copy, since a slice of a string keeps the whole of it in memory.
  return structuredClone({ file, firstLine, denials, candidacy: candidacyIn(lines), symptoms: symptomsIn(lines) });
}

export function originIn({ file, firstLine = 1 }: LogReading, line: number): Origin | undefined {
  return file === undefined ? undefined : { file, line: firstLine + line - 1 };
}

/** Stands for the object, where a log does not say whose it is. */
export function logRef({ file = "log" }: LogReading): Ref {
  return { apiVersion: "pawl.dev/v1", kind: "Log", name: file.split(/[/\\]/).at(-1) ?? file };
}

export function timesText(count: number): string {
  return count === 1 ? "once" : `${count} times`;
}
