import { Agent, type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import type { Duplex } from "node:stream";
import type { SecureContext } from "node:tls";
import { linkSignals, onAbort } from "../http/abort.js";
import { dial } from "../http/dial.js";
import { loadSecureContext } from "../http/trust.js";
import type { ClientCertificate, Credentials } from "./credentials.js";
import { NetworkError } from "./network-error.js";
import type { Endpoint } from "./settings.js";

export interface Exchange {
  method: string;
  /** The path, with its query. */
  target: string;
  headers: OutgoingHttpHeaders;
  body?: Buffer;
  /** The longest silence, before the answer or within it. */
  silenceMs: number;
  signal: AbortSignal;
}

/** Below the idle limits of the API server and of common load balancers, so that they do not close first. */
const IDLE_CONNECTION_MS = 30_000;
const MAX_HEADER_BYTES = 256 * 1024;

/** Hands a connection to a request only once it stands, so a request that got none was certainly not sent. */
class Pool extends Agent {
  readonly #connect: () => Promise<Duplex>;

  constructor(connect: () => Promise<Duplex>) {
    super({ keepAlive: true, timeout: IDLE_CONNECTION_MS });
    this.#connect = connect;
  }

  override createConnection(_options: unknown, done: (error: unknown, socket?: Duplex) => void): undefined {
    this.#connect().then((socket) => done(null, socket), done);
    return undefined;
  }

  dropIdle(): void {
    for (const socket of Object.values(this.freeSockets).flat()) socket?.destroy();
  }
}

/** Single HTTP exchanges with one server, over connections that are kept alive. */
export class Transport {
  readonly origin: string;
  readonly #endpoint: Endpoint;
  readonly #limits: { timeoutMs: number; closed: AbortSignal };
  #current: { pool: Pool; certificate: ClientCertificate | undefined } | undefined;

  constructor(endpoint: Endpoint, connectMs: number, closed: AbortSignal) {
    this.#endpoint = endpoint;
    this.origin = endpoint.url.origin;
    this.#limits = { timeoutMs: connectMs, closed };
    onAbort(closed, () => this.#current?.pool.destroy());
  }

  /** Resolves at the headers. An abort or a silence after them fails the reading of the body. */
  open(exchange: Exchange, { authorization, certificate }: Credentials): Promise<IncomingMessage> {
    const { signal, silenceMs } = exchange;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const pool = this.#poolFor(certificate);
      const outgoing: ClientRequest = request({
        agent: pool,
        method: exchange.method,
        path: exchange.target,
        headers: { ...exchange.headers, host: this.#endpoint.url.host, ...(authorization ? { authorization } : {}) },
        maxHeaderSize: MAX_HEADER_BYTES,
      });
      let sent = false;
      let incoming: IncomingMessage | undefined;
      const fail = (error: Error): void => {
        reject(error);
        (incoming ?? outgoing).destroy(error);
      };
      const unsubscribe = onAbort(signal, () => fail(signal.reason as Error));
      outgoing
        .setTimeout(silenceMs, () => {
          // What silenced this connection, such as a changed route, has most likely killed the idle ones too.
          pool.dropIdle();
          fail(new NetworkError(new Error(`no answer in ${silenceMs / 1000} s`), true));
        })
        .on("socket", () => (sent = true))
        .on("response", (response) => resolve((incoming = response)))
        .on("error", (error) => reject(new NetworkError(error, sent)))
        .on("close", unsubscribe)
        .end(exchange.body);
    });
  }

  /** A connection is tied to the certificate that it showed, so a new certificate needs new connections. */
  #poolFor(certificate: ClientCertificate | undefined): Pool {
    if (this.#current && this.#current.certificate?.cert === certificate?.cert) return this.#current.pool;
    this.#current?.pool.dropIdle();
    const { url, authority: ca, insecure } = this.#endpoint;
    const context =
      url.protocol === "https:" ? loadSecureContext({ ca, rejectUnauthorized: !insecure, ...certificate }) : undefined;
    this.#current = { pool: new Pool(() => this.#connect(context)), certificate };
    return this.#current.pool;
  }

  async #connect(secureContext: SecureContext | undefined): Promise<Duplex> {
    const { timeoutMs, closed } = this.#limits;
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(new Error(`no connection after ${timeoutMs / 1000} s`)), timeoutMs);
    const { signal, unlink } = linkSignals(closed, timeout.signal);
    try {
      return await dial(this.#endpoint, { secureContext, rejectUnauthorized: !this.#endpoint.insecure }, signal);
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearTimeout(timer);
      unlink();
    }
  }
}
