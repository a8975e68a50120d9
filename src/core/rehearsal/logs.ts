import type { ContainerRun } from "../k8s/container-run.js";
import type { Ref } from "../k8s/object.js";
import { withoutControlCodes } from "../primitives/index.js";
import type { Repeats } from "./repeats.js";
import { persists, repeated } from "./repeats.js";

/** As klog, a structured logger, and a plain one write it. The first in a line counts. */
const LEVEL = new RegExp(
  [
    String.raw`^([IWEF])\d{4} `,
    String.raw`\b(?:level|levelname|severity|lvl)"?[=:] ?"?(\w+)`,
    String.raw`\b(TRACE|DEBUG|DBG|INFO|INF|WARN|WARNING|WRN|ERROR|ERRO|ERR|FATAL|FATA|FTL|CRITICAL|SEVERE)\b`,
    String.raw`(?:^|[[\t])(debug|info|warn|warning|[eE]rror|[fF]atal|panic)[\]\t:]`,
  ].join("|"),
);
/** 50 and 60 are pino's. */
const ERROR_LEVEL = /^(e|f|err(or?)?|fatal?|ftl|critical|severe|d?panic|50|60)$/i;
const PANIC = /observed a panic|recovered (?:from )?(?:a )?panic|panic recovered|http2?: panic serving|\bpanic: /i;
const CRASH = /^(panic|fatal error): /;
/** What a runtime prints after the reason, and last words that give none. */
const NO_REASON = /^(node js|exit status|exit code|exiting|exiting now|shutting down|giving up|aborting|)$/;
const CONTINUATION = /^(\s|[}\]]|Caused by)/;
const ERROR_FIELD = /\b(?:error|err|panic)"?[=:] ?"((?:[^"\\]|\\.)+)"/;
const MESSAGE_FIELD = /\b(?:msg|message)"?[=:] ?"((?:[^"\\]|\\.)+)"/;
const MAX_READ_LENGTH = 4000;
const MAX_ERRORS_OF_RUN = 500;
/** What a program may log while it shuts down. */
const SHUTDOWN_ENTRIES = 20;
/** Two versions word one error a little differently. */
const ALIKE = 0.8;

function readable(line: string): string {
  return line.slice(0, MAX_READ_LENGTH).split("\t").map(withoutControlCodes).join("\t");
}

function levelOf(line: string): "error" | "lower" | undefined {
  const level = LEVEL.exec(readable(line))?.slice(1).find(Boolean);
  return level === undefined ? undefined : ERROR_LEVEL.test(level) ? "error" : "lower";
}

function isPanic(line: string): boolean {
  return PANIC.test(readable(line));
}

/** Without times, addresses and identifiers. */
function wordsOf(text: string): string[] {
  const tokens = text.replace(/\\[nt]/g, " ").match(/[\w-]+/g) ?? [];
  return tokens.filter((token) => !/\d/.test(token)).map((token) => token.toLowerCase());
}

/** The words that say what went wrong, without the logger's own. */
function gistOf(line: string): string[] {
  const text = readable(line);
  const [, field] = ERROR_FIELD.exec(text) ?? MESSAGE_FIELD.exec(text) ?? [];
  return wordsOf(field ?? text.replace(/^[IWEF]\d{4} [^\]]*\]/, "").replace(LEVEL, " "));
}

function isMostlyIn(words: readonly string[], others: ReadonlySet<string>): boolean {
  return words.filter((word) => others.has(word)).length >= ALIKE * words.length;
}

/** Whether a line passes on this message of the server's. */
export function quotes(line: string, message: string): boolean {
  const words = wordsOf(message);
  return words.length > 0 && isMostlyIn(words, new Set(wordsOf(readable(line))));
}

/** The line that says why a program ended, with those that continue it. */
export function fatalEntryOf(log: string): string {
  const entries: string[][] = [];
  for (const line of log.split("\n").filter((each) => each.trim() !== "")) {
    if (!CONTINUATION.test(line) || !entries.at(-1)?.push(line)) entries.push([line]);
  }
  const last = entries.filter(([line = ""]) => !NO_REASON.test(gistOf(line).join(" "))).slice(-SHUTDOWN_ENTRIES);
  const isChatter = levelOf(last.at(-1)?.[0] ?? "") === "lower";
  const fatal =
    entries.findLast(([line = ""]) => CRASH.test(line)) ??
    (isChatter ? last.findLast(([line = ""]) => levelOf(line) === "error") : undefined) ??
    last.at(-1);
  return fatal?.join("\n") ?? "";
}

/** An error or a panic in the log of a container that went on running. */
export interface LoggedError extends Repeats {
  workload: Ref;
  container: string;
  /** The latest, whole and not yet scrubbed. */
  line: string;
  isPanic: boolean;
}

/** Counts the errors in logs as they are written, since a line need not hold a time, and only a log's end is kept. */
export class ErrorTally {
  readonly #runs = new Map<ContainerRun, { read: number; errors: Map<string, LoggedError> }>();

  /** What it has logged so far is another version's. */
  skip(run: ContainerRun): void {
    this.#runs.set(run, { read: run.loggedLength ?? 0, errors: new Map() });
  }

  note(run: ContainerRun, workload: Ref, now: number): void {
    const { log, loggedLength = 0, container } = run;
    const { read, errors } = this.#runs.get(run) ?? { read: 0, errors: new Map<string, LoggedError>() };
    const lines = log.slice(Math.max(0, log.length - (loggedLength - read))).split("\n");
    const unfinished = lines.pop() ?? "";
    this.#runs.set(run, { read: loggedLength - unfinished.length, errors });
    for (const line of lines) {
      const level = levelOf(line);
      const panics = level !== "lower" && isPanic(line);
      if (level !== "error" && !panics) continue;
      const key = `${panics} ${gistOf(line).join(" ")}`;
      if (errors.has(key) || errors.size < MAX_ERRORS_OF_RUN)
        errors.set(key, { ...repeated(errors.get(key), now), workload, container, line, isPanic: panics });
    }
  }

  errorsOf(runs: readonly ContainerRun[]): LoggedError[] {
    return runs.flatMap((run) => [...(this.#runs.get(run)?.errors.values() ?? [])]);
  }
}

/** The panics, and the errors that were still repeating at the end, of which the control's logs say nothing. */
export function errorsUnlike(
  errors: readonly LoggedError[],
  endedAt: number,
  control: { errors: readonly LoggedError[]; runs: readonly ContainerRun[] },
): LoggedError[] {
  const lasting = errors.filter((error) => error.isPanic || persists(error, endedAt));
  if (lasting.length === 0) return [];
  // What was a warning may have become an error.
  const lines = [...control.errors.map(({ line }) => line), ...control.runs.flatMap(({ log }) => log.split("\n"))];
  const known = lines.map((line) => ({ words: new Set(wordsOf(readable(line))), isPanic: isPanic(line) }));
  return lasting.filter((error) => {
    const gist = gistOf(error.line);
    return !known.some((old) => (old.isPanic || !error.isPanic) && isMostlyIn(gist, old.words));
  });
}
