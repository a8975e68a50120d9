import type { Route } from "../http/dial.js";
import type { CredentialSource } from "./credentials.js";

/** Where the API server is, and how to know it. */
export interface Endpoint extends Route {
  /** PEM. Node's own authorities are trusted without it. */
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
