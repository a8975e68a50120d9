import { backoffMs } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import { hasStatus } from "./api-error.js";

const MAX_ATTEMPTS = 20;
const BACKOFF = { firstMs: 20, longestMs: 1000, jitter: 1 };

/** Repeats a read and the write that rests on it while another writer comes between. Throws the last 409. */
export async function retryOnConflict<T>(readAndWrite: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_ATTEMPTS) throw error;
    }
    await pause(backoffMs(attempt, BACKOFF, Math.random()), signal);
  }
}

/** The `catch` of a write that has no point once another writer has come first. */
export function ignoreConflict(error: unknown): void {
  if (!hasStatus(error, 409)) throw error;
}
