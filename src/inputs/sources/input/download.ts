import { type IncomingMessage, STATUS_CODES } from "node:http";
import { codeOf, InputError, messageOf } from "../../../core/primitives/index.js";
import { getFollowing } from "../../../io/http/request.js";
import { isLoopback, publicNameOf } from "../../../io/http/url.js";
import { LIMITS } from "../limits.js";
import type { SourceOptions } from "../source.js";
import type { InputFile } from "./files.js";
import { readStream, tooLarge } from "./stream.js";

async function bodyOf(response: IncomingMessage, file: string, signal: AbortSignal): Promise<Uint8Array> {
  const { statusCode = 0, headers } = response;
  if (statusCode !== 200) throw new Error(`the server answered ${statusCode} ${STATUS_CODES[statusCode] ?? ""}`);
  if (Number(headers["content-length"]) > LIMITS.bytes) throw tooLarge(file);
  const bytes = await readStream(response, file, signal);
  if (/^\s*<(?:!doctype|html)/i.test(bytes.toString("utf8", 0, 256))) {
    throw new Error("it is a web page; give the address of the raw file");
  }
  return bytes;
}

export async function download(location: string, options: SourceOptions): Promise<InputFile> {
  if (!URL.canParse(location)) throw new InputError("the source is not a valid URL");
  const url = new URL(location);
  const file = publicNameOf(url);
  if (url.protocol === "http:" && !isLoopback(url)) {
    throw new InputError(`${file}: plain http can be altered on the way, so it is allowed only on loopback; use https`);
  }
  const deadline = AbortSignal.timeout(LIMITS.downloadMs);
  try {
    const signal = AbortSignal.any(options.signal ? [options.signal, deadline] : [deadline]);
    const fetching = { maxRedirects: LIMITS.redirects, env: options.env, signal };
    return { file, bytes: await getFollowing(url, fetching, (response) => bodyOf(response, file, signal)) };
  } catch (error) {
    options.signal?.throwIfAborted();
    if (error instanceof InputError) throw error;
    if (deadline.aborted) throw new InputError(`cannot download ${file} within ${LIMITS.downloadMs / 1000} s`);
    const reason = codeOf(error) === "ECONNRESET" ? "the connection was cut" : messageOf(error) || codeOf(error);
    throw new InputError(`cannot download ${file}: ${reason}`);
  }
}
