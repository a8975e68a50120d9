import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { ClusterAccessError, InputError, messageOf } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { linkSignals } from "../../../io/http/abort.js";
import { ApiError } from "../../../io/kube/api-error.js";
import { answerProbe } from "../../../io/runtime/endpoints.js";
import type { Log } from "../../../io/runtime/log.js";
import type { Metrics } from "../../../io/runtime/metrics.js";
import { UnreadableRecordError } from "../state/store.js";
import { type Answer, malformed, Refusal } from "./answers.js";
import type { Broker } from "./call.js";
import { isAuthorized, type Login } from "./logins.js";
import { acceptsIncompleteIn, bodyOf, headerOf, minorVersionOf, userOf } from "./reading.js";
import { type Route, routeFor } from "./routes.js";

export interface ListenerSetup {
  broker: Broker;
  logins: () => readonly Login[];
  /** Empty, or such as `/osb`. */
  pathPrefix: string;
  log: Log;
  metrics: Metrics;
  /** Aborts when the broker stops. */
  signal: AbortSignal;
}

const REQUEST_IDENTITY = "x-broker-api-request-identity";

/** What the caller is told of an error. The cluster's own words go only to the log. */
function answerFor(error: unknown, isStopping: boolean): Answer {
  if (error instanceof Refusal) return error.answer;
  // A value that passed the schema, and that a template or a manifest cannot take.
  if (error instanceof InputError) return malformed(`${error.message}.`).answer;
  if (error instanceof UnreadableRecordError) return new Refusal(500, `${error.message}.`).answer;
  if (isStopping) return new Refusal(503, "This replica is stopping; try again.").answer;
  if (error instanceof ClusterAccessError || error instanceof ApiError)
    return new Refusal(503, "The broker cannot use its cluster at present; its log says why.").answer;
  return new Refusal(500, "This is a fault in the broker; its log has the details.").answer;
}

/** Authenticates, routes, answers, and logs one line for each request. */
export function listenerFor({ broker, logins, pathPrefix, log, metrics, signal }: ListenerSetup): RequestListener {
  const requests = metrics.counter("broker_requests_total", "Requests, by call and status.");
  const seconds = metrics.histogram("broker_request_duration_seconds", "How long requests took.");

  async function answer(
    request: IncomingMessage,
    ended: AbortSignal,
    onRoute: (route: Route) => void,
  ): Promise<Answer> {
    if (!isAuthorized(headerOf(request, "authorization"), logins()))
      throw new Refusal(
        401,
        "The user name or password is missing or wrong.",
        {},
        { "www-authenticate": 'Basic realm="pawl"' },
      );
    const minorVersion = minorVersionOf(request);
    const { method = "", url = "" } = request;
    const [, path = "", search] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
    const route = routeFor(method, path.startsWith(pathPrefix) ? path.slice(pathPrefix.length) : "");
    onRoute(route);
    const query = new URLSearchParams(search);
    return route.handler(broker, {
      instanceId: route.instanceId,
      bindingId: route.bindingId,
      query,
      body: method === "PUT" || method === "PATCH" ? await bodyOf(request) : {},
      minorVersion,
      acceptsIncomplete: acceptsIncompleteIn(query),
      user: userOf(request),
      signal: ended,
    });
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const [startedAt, gone] = [performance.now(), new AbortController()];
    response.on("close", () => gone.abort(new Refusal(499, "The caller has gone.")));
    const ended = linkSignals(signal, gone.signal);
    let route: Route | undefined;
    let problem: JsonObject = {};
    const { status, body, headers } = await answer(request, ended.signal, (found) => (route = found))
      .catch((error: unknown) => {
        const given = answerFor(error, signal.aborted);
        const isFault = given.status === 500 && !(error instanceof Refusal) && error instanceof Error;
        problem = { error: messageOf(error), stack: isFault ? error.stack : undefined };
        return given;
      })
      .finally(ended.unlink);
    const identity = headerOf(request, REQUEST_IDENTITY);
    const text = JSON.stringify(body);
    response.writeHead(status, {
      "content-type": "application/json",
      "content-length": Buffer.byteLength(text),
      "cache-control": "no-store",
      ...(identity && { [REQUEST_IDENTITY]: identity }),
      ...(signal.aborted && { connection: "close" }),
      ...headers,
    });
    response.end(text);
    const [call, milliseconds] = [route?.name ?? "other", performance.now() - startedAt];
    requests.add({ call, status: String(status) });
    seconds.observe(milliseconds / 1000, { call });
    log[status >= 500 ? "error" : "info"]("Request", {
      call,
      status,
      instance: route?.instanceId || undefined,
      binding: route?.bindingId || undefined,
      user: route && userOf(request),
      request: identity,
      ms: Math.round(milliseconds),
      ...problem,
    });
  }

  return (request, response) => {
    if (answerProbe(request, response, metrics, () => (signal.aborted ? "stopping" : undefined))) return;
    serve(request, response).catch((error: unknown) => {
      log.error("Could not answer", { error: messageOf(error) });
      response.destroy();
    });
  };
}
