#!/usr/bin/env node
import { CommanderError } from "commander";
import { codeOf, PawlError } from "../../core/primitives/index.js";
import { createProgram } from "./program.js";
import { say } from "./streams.js";

const BAD_USAGE = 2;

function exitStatusOf(error: unknown): number {
  // Commander has printed its message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  if (error instanceof PawlError) {
    say(`pawl: ${error.message}`);
    return error.exitStatus;
  }
  say(
    `pawl: this is a fault in pawl itself; please report it.\n${error instanceof Error ? error.stack : String(error)}`,
  );
  return 1;
}

// A reader that has gone, such as `head`, must not end a rollout halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (codeOf(error) !== "EPIPE" && codeOf(error) !== "EIO") throw error;
  });
}

const fail = (error: unknown): void => void (process.exitCode = exitStatusOf(error));
// Node ends with 0 when nothing is left to wait for, even if the command has not finished.
const failUnfinished = (): void => fail(new Error("the command stopped before its end"));

process.once("beforeExit", failUnfinished);
createProgram(process.argv.slice(2))
  .parseAsync()
  .finally(() => process.off("beforeExit", failUnfinished))
  .catch(fail);
