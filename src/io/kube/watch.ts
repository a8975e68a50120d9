import type { IncomingMessage } from "node:http";
import { backoffMs, parseJson } from "../../core/primitives/index.js";
import { type JsonObject, numberAt, objectAt, stringAt } from "../../core/primitives/json.js";
import { pause } from "../http/abort.js";
import { ApiError, hasStatus } from "./api-error.js";
import type { WatchEvent } from "./cluster.js";
import type { CollectionReader } from "./collection-reader.js";
import { API_BACKOFF } from "./retry-policy.js";
import { readLines } from "./wire.js";

/** A stream that ends sooner is reopened only after a pause. */
const HEALTHY_STREAM_MS = 1000;

/** Ends quietly at a reset, a silence or a garbled line: each is fixed by watching again. */
async function* framesOf(response: IncomingMessage): AsyncGenerator<{ type: string; object: JsonObject }> {
  try {
    for await (const line of readLines(response)) {
      const frame = parseJson(line);
      yield { type: stringAt(frame, "type") ?? "", object: objectAt(frame, "object") ?? {} };
    }
  } catch {
    return;
  }
}

function isOutOfReach(error: unknown): boolean {
  const isAhead = error instanceof ApiError && error.causes.some(({ reason }) => reason === "ResourceVersionTooLarge");
  return isAhead || hasStatus(error, 410);
}

/** Follows one stream, and returns the version to go on from, or undefined if only a new list will do. */
async function* follow(
  reader: CollectionReader,
  from: string,
  signal: AbortSignal,
): AsyncGenerator<WatchEvent, string | undefined> {
  let response: IncomingMessage;
  try {
    response = await reader.openWatch(from, signal);
  } catch (error) {
    if (isOutOfReach(error)) return undefined;
    throw error;
  }
  let reached = from;
  for await (const { type, object } of framesOf(response)) {
    signal.throwIfAborted();
    if (type === "ERROR") {
      const status = numberAt(object, "code") ?? 500;
      if (status === 403 || status === 404) throw new ApiError(status, object);
      // After an expiry the list catches up; after any other fault it recovers, or brings out the true error.
      return status === 429 ? reached : undefined;
    }
    reached = stringAt(object, "metadata", "resourceVersion") ?? reached;
    if (type === "ADDED" || type === "MODIFIED") yield { type: "changed", object: reader.objectOf(object) };
    if (type === "DELETED") yield { type: "deleted", object: reader.objectOf(object) };
  }
  return reached;
}

/** Lists, and then follows until the signal aborts. */
export async function* watchCollection(reader: CollectionReader, signal: AbortSignal): AsyncGenerator<WatchEvent> {
  let resourceVersion: string | undefined;
  let shortStreams = 0;
  try {
    for (;;) {
      if (resourceVersion === undefined) {
        const snapshot = await reader.snapshot();
        resourceVersion = snapshot.resourceVersion;
        yield { type: "listed", ...snapshot };
      }
      const openedAt = performance.now();
      resourceVersion = yield* follow(reader, resourceVersion, signal);
      shortStreams = performance.now() - openedAt < HEALTHY_STREAM_MS ? shortStreams + 1 : 0;
      if (shortStreams > 0) await pause(backoffMs(shortStreams, API_BACKOFF, Math.random()), signal);
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
