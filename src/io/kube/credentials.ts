import { createSecureContext } from "node:tls";
import { codeOf } from "../../core/primitives/index.js";
import { unlessAborted } from "../http/abort.js";

export interface ClientCertificate {
  cert: string;
  key: string;
}

export interface Credentials {
  /** The `Authorization` header. */
  authorization?: string;
  certificate?: ClientCertificate;
  /** When to ask the source again, in milliseconds since the epoch. */
  expiresAt?: number;
}

export type CredentialSource = (signal: AbortSignal) => Promise<Credentials>;

export const ANONYMOUS: CredentialSource = () => Promise.resolve({});

type Refusal = (problem: string) => Error;

export function bearer(token: string, refuse: Refusal): string {
  const trimmed = token.trim();
  if (!/^[ -~]+$/.test(trimmed)) throw refuse("the token is empty, or has characters that no token has");
  return `Bearer ${trimmed}`;
}

export function clientCertificate(
  { cert, key }: Partial<ClientCertificate>,
  refuse: Refusal,
): ClientCertificate | undefined {
  if (!cert && !key) return undefined;
  if (!cert || !key) throw refuse("a client certificate and its key are needed together");
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    const mismatch = codeOf(error)?.includes("MISMATCH");
    throw refuse(`the client certificate and key ${mismatch ? "do not belong together" : "cannot be read"}`);
  }
  return { cert, key };
}

/** Asks the source once for all who are waiting, and again only after an expiry or a refusal. */
export class CredentialCache {
  readonly #source: CredentialSource;
  readonly #closed: AbortSignal;
  #current: Credentials | undefined;
  #loading: Promise<Credentials> | undefined;

  constructor(source: CredentialSource, closed: AbortSignal) {
    this.#source = source;
    this.#closed = closed;
  }

  async get(signal: AbortSignal): Promise<Credentials> {
    if (this.#current && Date.now() < (this.#current.expiresAt ?? Infinity)) return this.#current;
    this.#loading ??= this.#source(this.#closed)
      .then((credentials) => (this.#current = credentials))
      .finally(() => (this.#loading = undefined));
    return unlessAborted(this.#loading, signal);
  }

  /** A late refusal of credentials that were already replaced changes nothing. */
  forget(refused: Credentials): void {
    if (this.#current === refused) this.#current = undefined;
  }
}
