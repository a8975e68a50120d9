import { type IncomingMessage, STATUS_CODES } from "node:http";
import { codeOf, messageOf, PawlError } from "../../../core/primitives/index.js";
import { linkSignals } from "../../../io/http/abort.js";
import { getFollowing } from "../../../io/http/request.js";
import { publicNameOf } from "../../../io/http/url.js";

const DEADLINE_MS = 15_000;
const MAX_REDIRECTS = 5;

/** `status` is absent if the server gave no answer. */
export class FetchError extends PawlError {
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export interface FetchOptions {
  accept: string;
  mostBytes: number;
  signal: AbortSignal;
}

async function bodyOf(response: IncomingMessage, mostBytes: number): Promise<Buffer> {
  const { statusCode = 0 } = response;
  if (statusCode !== 200)
    throw new FetchError(`it answered ${statusCode} ${STATUS_CODES[statusCode] ?? ""}`, statusCode);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > mostBytes) throw new FetchError(`its answer is over ${mostBytes} bytes`, statusCode);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function webUrlOf(text: string): URL | undefined {
  return URL.canParse(text) && /^https?:/i.test(text) ? new URL(text) : undefined;
}

/** Plain http will do: a signature proves itself, and a graph only names payloads, which are then verified. */
export async function fetchBytes(url: URL, options: FetchOptions): Promise<Buffer> {
  const deadline = AbortSignal.timeout(DEADLINE_MS);
  const { signal, unlink } = linkSignals(options.signal, deadline);
  try {
    const fetching = { accept: options.accept, maxRedirects: MAX_REDIRECTS, signal };
    return await getFollowing(url, fetching, (response) => bodyOf(response, options.mostBytes));
  } catch (error) {
    options.signal.throwIfAborted();
    const why = deadline.aborted ? `no answer in ${DEADLINE_MS / 1000} s` : messageOf(error) || codeOf(error);
    throw new FetchError(`${publicNameOf(url)}: ${why}`, error instanceof FetchError ? error.status : undefined);
  } finally {
    unlink();
  }
}
