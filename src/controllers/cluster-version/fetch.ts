import { STATUS_CODES } from "node:http";
import { linkSignals } from "../../kube/abort.js";
import { codeOf, messageOf, PawlError } from "../../model/errors.js";
import { publicNameOf, redirectOf, send } from "../../oci/http.js";
import { basicAuthorization } from "../../oci/proxy.js";

const DEADLINE_MS = 15_000;
const MOST_REDIRECTS = 5;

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

async function follow(first: URL, { accept, mostBytes, signal }: FetchOptions): Promise<Buffer> {
  let url = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const authorization = url.origin === first.origin ? basicAuthorization(first) : undefined;
    const response = await send(
      url,
      { headers: { accept, ...(authorization && { authorization }) } },
      undefined,
      signal,
    );
    try {
      const { statusCode = 0 } = response;
      const target = redirectOf(url, response);
      if (target) {
        url = target;
        continue;
      }
      if (statusCode !== 200)
        throw new FetchError(`it answered ${statusCode} ${STATUS_CODES[statusCode] ?? ""}`, statusCode);
      const chunks: Buffer[] = [];
      let size = 0;
      for await (const chunk of response as AsyncIterable<Buffer>) {
        if ((size += chunk.length) > mostBytes)
          throw new FetchError(`its answer is over ${mostBytes} bytes`, statusCode);
        chunks.push(chunk);
      }
      return Buffer.concat(chunks);
    } finally {
      response.destroy();
    }
  }
  throw new FetchError(`it redirects more than ${MOST_REDIRECTS} times`);
}

export function webUrlOf(text: string): URL | undefined {
  return URL.canParse(text) && /^https?:/i.test(text) ? new URL(text) : undefined;
}

/** Plain http will do: a signature proves itself, and a graph only names payloads, which are then verified. */
export async function fetchBytes(url: URL, options: FetchOptions): Promise<Buffer> {
  const deadline = AbortSignal.timeout(DEADLINE_MS);
  const { signal, unlink } = linkSignals(options.signal, deadline);
  try {
    return await follow(url, { ...options, signal });
  } catch (error) {
    options.signal.throwIfAborted();
    const why = deadline.aborted ? `no answer in ${DEADLINE_MS / 1000} s` : messageOf(error) || codeOf(error);
    throw new FetchError(`${publicNameOf(url)}: ${why}`, error instanceof FetchError ? error.status : undefined);
  } finally {
    unlink();
  }
}
