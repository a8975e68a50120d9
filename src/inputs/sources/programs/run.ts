import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf, InputError, messageOf } from "../../../core/primitives/index.js";
import { linkSignals } from "../../../io/http/abort.js";
import { tooLarge } from "../input/stream.js";
import { LIMITS } from "../limits.js";
import type { SourceOptions } from "../source.js";

export type Outcome = { kind: "succeeded"; output: Buffer } | { kind: "failed"; errors: string } | { kind: "absent" };

/** Runs a program found on `env.PATH`, with no shell. No error quotes the arguments, which may hold passwords. */
export async function runProgram(
  program: string,
  args: readonly string[],
  { env, signal }: Pick<SourceOptions, "env" | "signal">,
): Promise<Outcome> {
  signal?.throwIfAborted();
  if (args.some((arg) => arg.includes("\0"))) throw new InputError(`an argument for ${program} holds a NUL character`);
  // Many programs may run under one signal, and Node warns at the eleventh listener.
  const link = linkSignals(signal);
  const settings = {
    env,
    signal: link.signal,
    encoding: "buffer",
    maxBuffer: LIMITS.bytes,
    timeout: LIMITS.programMs,
  } as const;
  const { error, output, errors } = await new Promise<{ error: Error | null; output: Buffer; errors: Buffer }>(
    (resolve) => {
      const child = execFile(program, args, { ...settings, killSignal: "SIGKILL" }, (error, output, errors) =>
        resolve({ error, output, errors }),
      );
      child.stdin?.end();
    },
  )
    .finally(link.unlink)
    .catch((error: unknown) => {
      throw new InputError(
        `cannot run ${program}: ${codeOf(error) === "E2BIG" ? "its arguments are too long" : messageOf(error)}`,
      );
    });
  signal?.throwIfAborted();
  if (!error) return { kind: "succeeded", output };
  const code = codeOf(error);
  if (code === "ENOENT") return { kind: "absent" };
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") throw tooLarge(`the output of ${program}`);
  if (code !== undefined) throw new InputError(`cannot run ${program}: ${code}`);
  if ("killed" in error && error.killed)
    throw new InputError(`${program} did not end within ${LIMITS.programMs / 1000} s`);
  return { kind: "failed", errors: errors.toString().trim() || "it ended without a message" };
}

/** A folder that only this user can read, and that is gone afterwards. */
export async function inScratchFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "pawl-")).catch((error: unknown) => {
    throw new InputError(`cannot make a temporary folder; set TMPDIR to a writable one: ${messageOf(error)}`);
  });
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
