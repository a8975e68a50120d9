import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import manifest from "../../../package.json" with { type: "json" };
import { backoffMs, ClusterAccessError, PawlError } from "../../core/primitives/index.js";
import { stringAt } from "../../core/primitives/json.js";
import { pause, sharedLinks } from "../http/abort.js";
import { Limiter } from "../http/limiter.js";
import { retryAfterMs } from "../http/request.js";
import { isLoopback } from "../http/url.js";
import { ApiError } from "./api-error.js";
import type { ApiRequest, ApiResponse, ConnectOptions, Timing } from "./cluster.js";
import { CredentialCache, type Credentials } from "./credentials.js";
import { NetworkError } from "./network-error.js";
import { openFollowing } from "./redirects.js";
import { API_BACKOFF, isRepeatable, isWorthRetrying, lostQuotaRace } from "./retry-policy.js";
import { addressOf, type Endpoint, type Settings } from "./settings.js";
import { type Exchange, Transport } from "./transport.js";
import { encodeBody, impersonationHeaders, isPage, readBody, targetOf, warningsOf } from "./wire.js";

/** A request outlasts the server's own limit of 60 s, whose answer says more than a silence. */
const DEFAULT_TIMING: Timing = { connectMs: 10_000, requestMs: 65_000, retryMs: 30_000, watchMs: 30_000 };

/** A server that has never answered is more likely wrong or down than restarting. */
const FIRST_CONTACT = { retryMs: 1000, readMs: 15_000 };

const LEASE_PATH = /^\/apis\/coordination\.k8s\.io\/[^/]+\/namespaces\/[^/]+\/leases\b/;
const REFUSED_IDENTITY = /User "system:anonymous" cannot|cannot impersonate resource/;

export interface Call extends ApiRequest {
  onWarning?: (warning: string) => void;
  /** Statuses that are an answer to this call, and not a passing fault. */
  finalStatuses?: readonly number[];
}

type Reader<T> = (response: IncomingMessage) => Promise<T>;
type Failure = { error: ApiError | NetworkError; waitMs: number };

async function readResponse(response: IncomingMessage): Promise<ApiResponse> {
  const serverTime = Date.parse(response.headers.date ?? "") || undefined;
  return { status: response.statusCode ?? 0, body: await readBody(response), serverTime };
}

/** A load balancer speaking for a server that is away. The API server stamps its own answers with an audit ID. */
function isFromGateway({ statusCode = 0, headers }: IncomingMessage, body: unknown): boolean {
  return [502, 503, 504].includes(statusCode) && !headers["audit-id"] && stringAt(body, "kind") !== "Status";
}

/** Why an answer shows that the URL does not lead to an API server, if it does. */
function misdirection(response: IncomingMessage, body: unknown): string | undefined {
  const { statusCode = 0, headers } = response;
  if (headers["audit-id"]) return undefined;
  if (statusCode < 400) return "it redirects, as to a login page";
  if (statusCode === 403 && isPage(response)) return "a gateway or firewall refuses with a web page";
  return statusCode === 400 && typeof body === "string" && body.includes("HTTPS") ? "it wants https" : undefined;
}

function mayRetry(call: Call, error: ApiError | NetworkError, failures = 1): boolean {
  if (call.retry === false) return false;
  if (error instanceof NetworkError) return !error.sent || isRepeatable(call);
  if (lostQuotaRace(call, error)) return true;
  return !call.finalStatuses?.includes(error.status) && isWorthRetrying(error, isRepeatable(call), failures);
}

/** Requests to one API server: signed, limited in number, and retried. It knows nothing of kinds. */
export class ApiClient {
  readonly server: string;
  readonly timing: Timing;
  readonly #closing = new AbortController();
  readonly #untilClosed = sharedLinks(this.#closing.signal);
  readonly #endpoint: Endpoint;
  readonly #transport: Transport;
  readonly #credentials: CredentialCache;
  readonly #headers: OutgoingHttpHeaders;
  readonly #compresses: boolean;
  /** Leases have their own queue, so that a renewal never waits behind the work that it protects. */
  readonly #queues: { ordinary: Limiter; leases: Limiter };
  readonly #onWarning: ConnectOptions["onWarning"];
  readonly #warned = new Set<string>();
  #lastAnswerAt: number | undefined;

  constructor({ endpoint, credentials, impersonation }: Settings, options: ConnectOptions) {
    const slots = Math.max(1, options.concurrency ?? 16);
    this.server = addressOf(endpoint);
    this.timing = { ...DEFAULT_TIMING, ...options.timing };
    this.#endpoint = endpoint;
    this.#transport = new Transport(endpoint, this.timing.connectMs, this.closed);
    this.#credentials = new CredentialCache(credentials, this.closed);
    this.#headers = { "user-agent": `pawl/${manifest.version}`, ...impersonationHeaders(impersonation) };
    this.#compresses = !endpoint.disableCompression && (endpoint.proxy !== undefined || !isLoopback(endpoint.url));
    this.#queues = { ordinary: new Limiter(slots), leases: new Limiter(slots) };
    this.#onWarning = options.onWarning;
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  close(): void {
    this.#closing.abort(new PawlError(`the connection to ${this.server} was closed`));
  }

  async request(call: Call): Promise<ApiResponse> {
    const queue = LEASE_PATH.test(call.path) ? this.#queues.leases : this.#queues.ordinary;
    const { signal, unlink } = this.#untilClosed(call.signal);
    try {
      return await queue.run(signal, async () => {
        const startedAt = performance.now();
        try {
          return await this.#send(call, this.#exchangeFor(call, signal, this.#compresses), readResponse);
        } catch (error) {
          // Those in the queue would each take as long again to learn the same.
          if (this.#barsAll(error, call, startedAt)) queue.refuseWaiting(error);
          throw error;
        }
      });
    } finally {
      unlink();
    }
  }

  /** Opens a stream, outside the limit on requests. The signal must also abort when the client closes. */
  stream(call: Call & { signal: AbortSignal }): Promise<IncomingMessage> {
    return this.#send(call, this.#exchangeFor(call, call.signal, false), (response) => Promise.resolve(response));
  }

  notAnApiServer(sign?: string): ClusterAccessError {
    return new ClusterAccessError(
      `${this.server} does not answer like a Kubernetes API server${sign ? ` (${sign})` : ""}; check the server's URL`,
    );
  }

  #barsAll(error: unknown, call: Call, startedAt: number): boolean {
    if (!(error instanceof ClusterAccessError)) return false;
    if (!(error.cause instanceof NetworkError)) return true;
    return mayRetry(call, error.cause) && (this.#lastAnswerAt ?? 0) < startedAt;
  }

  #exchangeFor(call: Call, signal: AbortSignal, compress: boolean): Exchange {
    const body = encodeBody(call);
    const headers: OutgoingHttpHeaders = { ...this.#headers, accept: call.accept ?? "application/json, */*" };
    if (compress) headers["accept-encoding"] = "gzip";
    if (body) {
      headers["content-type"] = call.contentType ?? "application/json";
      headers["content-length"] = body.length;
    }
    const isFirstRead = this.#lastAnswerAt === undefined && call.method === "GET";
    const silenceMs = call.timeoutMs ?? Math.min(this.timing.requestMs, isFirstRead ? FIRST_CONTACT.readMs : Infinity);
    const target = this.server.slice(this.#transport.origin.length) + targetOf(call);
    return { method: call.method, target, headers, body, silenceMs, signal };
  }

  async #send<T>(call: Call, exchange: Exchange, read: Reader<T>): Promise<T> {
    const startedAt = performance.now();
    let firstFailureAt: number | undefined;
    let mayRenewCredentials = call.retry !== false;
    for (let failures = 1; ; failures++) {
      const credentials = await this.#credentials.get(exchange.signal);
      const outcome = await this.#attempt(call, exchange, credentials, read);
      if ("result" in outcome) return outcome.result;
      const { error } = outcome;

      if (error instanceof ApiError && error.status === 401) {
        this.#credentials.forget(credentials);
        if (!mayRenewCredentials) throw this.#explain(error, call, credentials);
        mayRenewCredentials = false;
        continue;
      }

      firstFailureAt ??= performance.now();
      const giveUpAt =
        this.#lastAnswerAt === undefined ? startedAt + FIRST_CONTACT.retryMs : firstFailureAt + this.timing.retryMs;
      const waitMs = outcome.waitMs + backoffMs(failures, API_BACKOFF, Math.random());
      if (!mayRetry(call, error, failures) || performance.now() + waitMs > giveUpAt)
        throw this.#explain(error, call, credentials);
      await pause(waitMs, exchange.signal);
    }
  }

  async #attempt<T>(
    call: Call,
    exchange: Exchange,
    credentials: Credentials,
    read: Reader<T>,
  ): Promise<{ result: T } | Failure> {
    try {
      const response = await openFollowing(this.#transport, exchange, credentials, (sign) => this.notAnApiServer(sign));
      const { statusCode: status = 0, headers } = response;
      if (status < 300) {
        const result = await read(response);
        this.#noteAnswer(response, call);
        return { result };
      }
      const body = await readBody(response);
      const waitMs = retryAfterMs(headers["retry-after"], Date.now());
      if (isFromGateway(response, body)) {
        return { error: new NetworkError(new Error(`a gateway answered ${status}`), true), waitMs };
      }
      const sign = misdirection(response, body);
      if (sign) throw this.notAnApiServer(sign);
      this.#noteAnswer(response, call);
      return { error: new ApiError(status, isPage(response) ? "" : body), waitMs };
    } catch (error) {
      exchange.signal.throwIfAborted();
      if (error instanceof NetworkError) return { error, waitMs: 0 };
      throw error;
    }
  }

  #noteAnswer(response: IncomingMessage, call: Call): void {
    this.#lastAnswerAt = performance.now();
    for (const warning of warningsOf(response)) {
      if (call.onWarning) call.onWarning(warning);
      else if (this.#onWarning && !this.#warned.has(warning)) {
        this.#warned.add(warning);
        this.#onWarning(warning);
      }
    }
  }

  #explain(cause: ApiError | NetworkError, call: Call, credentials: Credentials): Error {
    const { proxy, url } = this.#endpoint;
    const inaccessible = (message: string): Error => new ClusterAccessError(message, { cause });
    if (cause instanceof NetworkError) {
      const route = `the cluster at ${this.server}${proxy ? ` through the proxy ${proxy.protocol}//${proxy.host}` : ""}`;
      if (this.#lastAnswerAt === undefined) return inaccessible(`cannot reach ${route}: ${cause.message}`);
      const uncertainty =
        cause.sent && call.method !== "GET" ? `; ${call.method} ${call.path} may have taken effect` : "";
      return inaccessible(`lost contact with ${route}: ${cause.message}${uncertainty}`);
    }
    if (cause.status !== 401 && !(cause.status === 403 && REFUSED_IDENTITY.test(cause.message))) return cause;
    if (credentials.authorization || credentials.certificate) {
      const detail = cause.status === 401 ? "they are wrong or have expired" : cause.message;
      return inaccessible(`the cluster at ${this.server} refused the credentials: ${detail}`);
    }
    const why = url.protocol === "http:" ? "none are sent over plain http" : "the kubeconfig's context has none";
    return inaccessible(`the cluster at ${this.server} wants credentials, and ${why}`);
  }
}
