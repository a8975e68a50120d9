import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { Route } from "../http/dial.js";
import type { CredentialSource } from "./credentials.js";

const MAX_MEBIBYTES = 32;
const MAX_BYTES = MAX_MEBIBYTES * 1024 * 1024;

/** A kubeconfig, or a file that it names. It is read as a stream, since a pipe or a device does not know its size. */
export async function readSettingsFile(file: string): Promise<Buffer> {
  const bytes = await buffer(createReadStream(file, { end: MAX_BYTES }));
  if (bytes.length > MAX_BYTES) throw new Error(`it is larger than the limit of ${MAX_MEBIBYTES} MiB`);
  return bytes;
}

/** Where the API server is, and how to know it. */
export interface Endpoint extends Route {
  /** PEM. The system's authorities are trusted without it. */
  authority?: string;
  insecure?: boolean;
  disableCompression?: boolean;
}

export interface Impersonation {
  user?: string;
  uid?: string;
  groups?: readonly string[];
  extra?: Readonly<Record<string, readonly string[]>>;
}

/** All that a kubeconfig, or a pod's cluster, say about one connection. */
export interface Settings {
  endpoint: Endpoint;
  namespace: string;
  credentials: CredentialSource;
  impersonation: Impersonation;
}

/** The server's URL without a user, a query or a final slash. */
export function addressOf({ url }: Endpoint): string {
  return url.origin + url.pathname.replace(/\/+$/, "");
}
