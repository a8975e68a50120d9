import http from "node:http";
import { codeOf, InputError, messageOf } from "../../model/errors.js";
import { publicNameOf, redirectOf, send } from "../../oci/http.js";
import { basicAuthorization, isLoopback } from "../../oci/proxy.js";
import { LIMITS } from "../limits.js";
import type { SourceOptions } from "../source.js";
import type { InputFile } from "./files.js";
import { readStream, tooLarge } from "./stream.js";

async function follow(first: URL, options: SourceOptions, signal: AbortSignal): Promise<Uint8Array> {
  let url = first;
  for (let redirects = 0; redirects <= LIMITS.redirects; redirects++) {
    const authorization = url.origin === first.origin ? basicAuthorization(first) : undefined;
    const response = await send(url, { headers: authorization ? { authorization } : {} }, options.env, signal);
    try {
      const { statusCode = 0, headers } = response;
      const target = redirectOf(url, response);
      if (target) {
        url = target;
        continue;
      }
      if (statusCode !== 200)
        throw new Error(`the server answered ${statusCode} ${http.STATUS_CODES[statusCode] ?? ""}`);
      if (Number(headers["content-length"]) > LIMITS.bytes) throw tooLarge(publicNameOf(first));
      const bytes = await readStream(response, publicNameOf(first), signal);
      if (/^\s*<(?:!doctype|html)/i.test(bytes.toString("utf8", 0, 256))) {
        throw new Error("it is a web page; give the address of the raw file");
      }
      return bytes;
    } finally {
      response.destroy();
    }
  }
  throw new Error(`it redirects more than ${LIMITS.redirects} times`);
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
    return { file, bytes: await follow(url, options, signal) };
  } catch (error) {
    options.signal?.throwIfAborted();
    if (error instanceof InputError) throw error;
    if (deadline.aborted) throw new InputError(`cannot download ${file} within ${LIMITS.downloadMs / 1000} s`);
    const reason = codeOf(error) === "ECONNRESET" ? "the connection was cut" : messageOf(error) || codeOf(error);
    throw new InputError(`cannot download ${file}: ${reason}`);
  }
}
