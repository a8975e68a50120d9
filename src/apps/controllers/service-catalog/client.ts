import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { valueScrubber } from "../../../core/k8s/secrets.js";
import { messageOf, parseJson, shortened, stringifyJson } from "../../../core/primitives/index.js";
import { booleanAt, isJsonObject, type JsonObject, objectAt, stringAt } from "../../../core/primitives/json.js";
import { linkSignals } from "../../../io/http/abort.js";
import { retryAfterMs, send } from "../../../io/http/request.js";
import type { Context } from "../../../io/runtime/context.js";
import { BROKER, type Whereabouts } from "./api.js";
import { RetryableError } from "./retryable-error.js";

/** Newest first. A broker that refuses one is asked with the next. */
export const API_VERSIONS = ["2.17", "2.16", "2.15", "2.14", "2.13"] as const;
const ANSWER_WITHIN_MS = 60_000;
const MAX_ANSWER_BYTES = 16 * 2 ** 20;

export interface Reply {
  /** 0 if there was no answer. */
  status: number;
  /** Undefined unless it is a JSON object. */
  body?: JsonObject;
  /** False only if the broker cannot have received the request. */
  mayHaveArrived: boolean;
  retryAfterMs: number;
  /** What happened, for a condition. */
  summary: string;
}

export interface Request {
  method: "GET" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: JsonObject;
  version?: string;
}

export function pathOf({ instanceID, bindingID }: Whereabouts): string {
  const segment = (id: string): string => encodeURIComponent(id).replace(/^\.+$/, (dots) => "%2E".repeat(dots.length));
  return `/v2/service_instances/${segment(instanceID)}${bindingID ? `/service_bindings/${segment(bindingID)}` : ""}`;
}

export function secretText(secret: KubeObject | undefined, key: string): string | undefined {
  const encoded = stringAt(secret, "data", key);
  return encoded === undefined ? undefined : Buffer.from(encoded, "base64").toString();
}

async function authorizationFor({ cluster }: Context, broker: KubeObject): Promise<string | undefined> {
  const kind = ["basic", "bearer"].find((each) => objectAt(broker, "spec", "authInfo", each));
  if (!kind) return undefined;
  const [namespace, name = ""] = ["namespace", "name"].map((key) =>
    stringAt(broker, "spec", "authInfo", kind, "secretRef", key),
  );
  const secret = await cluster.get({ ...SECRET, namespace, name });
  const valueOf = (key: string): string => {
    const value = secretText(secret, key)?.replace(/[\r\n]+$/, "");
    if (value !== undefined) return value;
    const lack = secret ? `has no key ${key}` : "does not exist";
    throw new RetryableError("ErrorGettingAuthCredentials", `The broker's secret/${name} in ${namespace} ${lack}.`);
  };
  return kind === "bearer"
    ? `Bearer ${valueOf("token")}`
    : `Basic ${Buffer.from(`${valueOf("username")}:${valueOf("password")}`).toString("base64")}`;
}

async function bodyOf(response: IncomingMessage): Promise<JsonObject | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > MAX_ANSWER_BYTES) return undefined;
    chunks.push(chunk);
  }
  try {
    const body = parseJson(new TextDecoder().decode(Buffer.concat(chunks)));
    return isJsonObject(body) ? body : undefined;
  } catch {
    return undefined;
  }
}

/** Speaks the Open Service Broker API to one broker. It follows no redirect, which could carry its password away. */
export class BrokerClient {
  readonly #broker: KubeObject;
  readonly #authorization: string | undefined;
  readonly #signal: AbortSignal;

  private constructor(broker: KubeObject, authorization: string | undefined, signal: AbortSignal) {
    this.#broker = broker;
    this.#authorization = authorization;
    this.#signal = signal;
  }

  static async of(context: Context, broker: KubeObject): Promise<BrokerClient> {
    return new BrokerClient(broker, await authorizationFor(context, broker), context.signal);
  }

  /** `isNew`: the call is for a new instance, which a broker that is being deleted must not get. */
  static async named(context: Context, name: string, isNew = false): Promise<BrokerClient> {
    const broker = await context.cluster.get({ ...BROKER, name });
    if (!broker) throw new RetryableError("ReferencesNonexistentBroker", `There is no ClusterServiceBroker ${name}.`);
    if (isNew && broker.metadata.deletionTimestamp)
      throw new RetryableError("ReferencesNonexistentBroker", `The ClusterServiceBroker ${name} is being deleted.`);
    return BrokerClient.of(context, broker);
  }

  /** It rejects only when leadership ends. */
  async send(request: Request): Promise<Reply> {
    const timeout = AbortSignal.timeout(ANSWER_WITHIN_MS);
    const { signal, unlink } = linkSignals(this.#signal, timeout);
    let mayHaveArrived = false;
    try {
      const response = await this.#exchange(request, signal, () => (mayHaveArrived = true));
      const [status, body] = [response.statusCode ?? 0, await bodyOf(response)];
      const said = [stringAt(body, "error"), stringAt(body, "description")].filter(Boolean).join(": ");
      const words = valueScrubber(request.body?.parameters)(body ? said : "its body is not a JSON object");
      const summary = `The broker answered ${status}${words ? `: ${shortened(words, 2000)}` : ""}`;
      return {
        status,
        body,
        mayHaveArrived: true,
        summary,
        retryAfterMs: retryAfterMs(response.headers["retry-after"], Date.now()),
      };
    } catch (error) {
      this.#signal.throwIfAborted();
      const why = timeout.aborted ? `no answer within ${ANSWER_WITHIN_MS / 1000} s` : messageOf(error);
      return { status: 0, mayHaveArrived, retryAfterMs: 0, summary: `The broker could not be reached: ${why}` };
    } finally {
      unlink();
    }
  }

  #exchange(
    { method, path, query = {}, body, version }: Request,
    signal: AbortSignal,
    onConnect: () => void,
  ): Promise<IncomingMessage> {
    const base = new URL(stringAt(this.#broker, "spec", "url") ?? "");
    const search = Object.entries(query).flatMap(([key, value]) =>
      value ? `${key}=${encodeURIComponent(value)}` : [],
    );
    const caBundle = stringAt(this.#broker, "spec", "caBundle");
    const request = {
      method,
      path: `${base.pathname.replace(/\/$/, "")}${path}${search.length > 0 ? `?${search.join("&")}` : ""}`,
      headers: {
        "x-broker-api-version": version ?? stringAt(this.#broker, "status", "brokerAPIVersion") ?? API_VERSIONS[0],
        "x-broker-api-request-identity": randomUUID(),
        ...(this.#authorization && { authorization: this.#authorization }),
        ...(body && { "content-type": "application/json" }),
      },
      body: body && stringifyJson(body),
    };
    const tls = {
      ca: caBundle ? Buffer.from(caBundle, "base64") : undefined,
      rejectUnauthorized: !booleanAt(this.#broker, "spec", "insecureSkipTLSVerify"),
    };
    // It needs a new connection: one that is reused may be closing, and then nobody knows whether the request arrived.
    return send(base, request, { signal, tls, onConnect });
  }
}
