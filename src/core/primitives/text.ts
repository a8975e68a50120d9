import { InputError } from "./errors.js";

function encodingOf(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  return "utf-8";
}

/** For logs: a program may write any bytes, and a few bad ones must not hide the rest. */
export function decodeLeniently(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

/** UTF-8, or UTF-16 with a byte-order mark (a PowerShell redirect), as kubectl accepts. The mark is dropped. */
export function decodeText(bytes: Uint8Array, file: string): string {
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lenient = decodeLeniently(bytes);
    const line = lenient.slice(0, lenient.indexOf("\ufffd")).split("\n").length;
    throw new InputError(`not valid ${encoding.toUpperCase()} text; save the file as UTF-8`, { file, line });
  }
}
