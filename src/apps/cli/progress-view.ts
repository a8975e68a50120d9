import { type Painter, painterFor, printable } from "../report/terminal-text.js";
import type { OutputFlags } from "./flags.js";
import { isLive, say } from "./streams.js";

/** Where progress goes. `note` writes a line that stays. */
export interface ProgressView<Progress> {
  show(progress: Progress): void;
  note(text: string): void;
  end(): void;
}

/** Progress as a log's line, and as what a terminal redraws. */
export interface ProgressFormat<Progress> {
  line: (progress: Progress) => string;
  block: (progress: Progress, columns: number, paint: Painter) => string;
}

const LINE_EVERY_MS = 2000;
const NO_PROGRESS: ProgressView<unknown> = { show() {}, note() {}, end() {} };

/** For a log. Of the lines within one interval only the last is written. */
function plainLines<Progress>(intervalMs: number, { line }: ProgressFormat<Progress>): ProgressView<Progress> {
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
      latest = line(progress);
      if (!timer) flush();
    },
    note(text) {
      flush();
      say(text);
    },
    end: flush,
  };
}

async function liveBar<Progress>(
  stream: NodeJS.WriteStream,
  format: ProgressFormat<Progress>,
): Promise<ProgressView<Progress>> {
  const { createLogUpdate } = await import("log-update");
  // Hiding the cursor would install signal handlers that end the process before the lock is freed.
  const redraw = createLogUpdate(stream, { showCursor: true });
  let block = "";
  return {
    show: (progress) => redraw((block = format.block(progress, stream.columns || 80, painterFor(stream)))),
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

/** It writes to standard error. */
export async function progressView<Progress>(
  flags: OutputFlags,
  format: ProgressFormat<Progress>,
): Promise<ProgressView<Progress>> {
  if (flags.quiet) return NO_PROGRESS;
  return isLive(process.stderr)
    ? liveBar(process.stderr, format)
    : plainLines(flags.verbose ? 0 : LINE_EVERY_MS, format);
}
