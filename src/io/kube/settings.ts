import type { CredentialSource } from "./credentials.js";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where the API server is, and how to know it. */
export interface Endpoint {
  url: URL;
  /** PEM. Node's own authorities are trusted without it. */
  authority?: string;
  insecure?: boolean;
  serverName?: string;
  proxy?: URL;
  disableCompression?: boolean;
}

export interface Impersonation {
  user?: string;
  uid?: string;
  groups?: readonly string[];
  extra?: Readonly<Record<string, readonly string[]>>;
}

/** All that a kubeconfig, or a pod's surroundings, say about one connection. */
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

/** Without the brackets around an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

export function isLoopback(url: URL): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(hostOf(url));
}
