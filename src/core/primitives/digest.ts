import { createHash } from "node:crypto";
import { canonicalJson } from "./json-text.js";

/** SHA-256 of the canonical JSON, in hexadecimal. */
export function digestOf(value: unknown): string {
  return createHash("sha256").update(canonicalJson(value)).digest("hex");
}

/** For a whole source, whose digest costs about as much as parsing it, and which a check seldom needs. */
export function lazyDigestOf(value: unknown): () => string {
  let known: string | undefined;
  return () => (known ??= digestOf(value));
}
