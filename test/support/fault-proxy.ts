import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import {
  createServer,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type RequestListener,
  type ServerResponse,
} from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { parseJson, stringifyJson } from "../../src/core/primitives/json-text.js";
import { resolveSettings } from "../../src/io/kube/resolve-settings.js";
import { Transport } from "../../src/io/kube/transport.js";

export interface ProxiedRequest {
  method: string;
  /** What an intercept changes here is forwarded. */
  path: string;
  query: Record<string, string>;
  /** So is what it changes here. */
  headers: IncomingHttpHeaders;
  /** Parsed when it is JSON. */
  body: any;
  /** The real server's or the injected one; undefined until there is one. */
  status: number | undefined;
}

export type Fault =
  | undefined
  | "pass"
  /** Cuts the connection, and the server never sees the request. */
  | "drop"
  /** The server acts, and the connection is cut in place of its answer. */
  | "drop-answer"
  | { delayMs: number }
  /** Answers in the server's place, which with `lands` has acted first. Without a body, an error gets a Status. */
  | { status: number; headers?: OutgoingHttpHeaders; body?: unknown; lands?: boolean };

/** How the server ends a watch whose place in history it has forgotten. */
export const EXPIRY_FRAME = `${JSON.stringify({
  type: "ERROR",
  object: { apiVersion: "v1", kind: "Status", code: 410, reason: "Expired", message: "too old resource version" },
})}\n`;

/** Pawl sends no credentials over plain http. The certificate is for `localhost`. */
export interface Secured {
  cert: string;
  key: string;
  /** The kubeconfig's user. It is for an intercept to check what that sends. */
  user: object;
}

/** May also hold a request back by not resolving. */
export type Intercept = (request: ProxiedRequest) => Fault | void | Promise<Fault | void>;

export interface FaultProxy {
  /** A path. Whoever uses it acts as the user of the proxy's own kubeconfig, and may impersonate. */
  kubeconfig: string;
  url: string;
  requests: ProxiedRequest[];
  /** May be replaced at any time. */
  intercept: Intercept | undefined;
  openWatches(): number;
  /** `reset` cuts the connections, `end` closes the streams cleanly, `expire` with a 410, and `silence` leaves them dead. */
  cutWatches(how?: "reset" | "end" | "expire" | "silence"): void;
  close(): Promise<void>;
}

function parseBody(bytes: Buffer): unknown {
  try {
    return parseJson(bytes.toString());
  } catch {
    return bytes.length === 0 ? undefined : bytes.toString();
  }
}

type Answer = Extract<Fault, { status: number }>;

function partsOf(fault: Fault | void): [answer?: Answer, delayMs?: number] {
  if (typeof fault !== "object") return [];
  return "status" in fault ? [fault] : [undefined, fault.delayMs];
}

function answer(response: ServerResponse, { status, headers, body }: Answer): void {
  const content = body ?? { apiVersion: "v1", kind: "Status", code: status, message: `injected ${status}` };
  const isRaw = typeof content === "string" || Buffer.isBuffer(content);
  response.writeHead(status, { "content-type": isRaw ? "text/plain" : "application/json", ...headers });
  response.end(isRaw ? content : stringifyJson(content));
}

/** A loopback proxy in front of a real API server, which records requests and injects faults. */
export async function startProxy(
  adminKubeconfig: string,
  intercept?: Intercept,
  secured?: Secured,
): Promise<FaultProxy> {
  const closing = new AbortController();
  const settings = await resolveSettings({ kubeconfig: adminKubeconfig });
  const credentials = await settings.credentials(closing.signal);
  const upstream = new Transport(settings.endpoint, 10_000, closing.signal);
  const watches = new Map<ServerResponse, () => void>();

  const listener: RequestListener = (incoming, response) => {
    const serve = async () => {
      const { method = "GET", url: asked = "/", headers } = incoming;
      const url = new URL(asked, proxy.url);
      const bytes = await buffer(incoming);
      const query = Object.fromEntries(url.searchParams);
      const request: ProxiedRequest = {
        method,
        path: url.pathname,
        query,
        headers,
        body: parseBody(bytes),
        status: undefined,
      };
      proxy.requests.push(request);
      const forwarded = { ...headers, "impersonate-group": incoming.headersDistinct["impersonate-group"] ?? [] };
      request.headers = forwarded;

      const fault = await proxy.intercept?.(request);
      if (fault === "drop") return void response.destroy();
      const [injected, delayMs] = partsOf(fault);
      if (injected && !injected.lands) {
        request.status = injected.status;
        return answer(response, injected);
      }
      if (delayMs) await sleep(delayMs, undefined, { ref: false });

      const target = request.path === url.pathname ? asked : request.path + url.search;
      if (secured) delete request.headers.authorization;
      const exchange = { method, target, headers: request.headers, body: bytes, silenceMs: 0, signal: closing.signal };
      const real = await upstream.open(exchange, credentials);
      request.status = real.statusCode;
      if (fault === "drop-answer" || injected) {
        real.destroy();
        return injected ? answer(response, injected) : void response.destroy();
      }
      response.writeHead(real.statusCode ?? 500, real.rawHeaders);
      if (query.watch !== "true" || real.statusCode !== 200) return pipeline(real, response);

      response.flushHeaders();
      watches.set(response, () => real.unpipe(response));
      real.on("error", () => response.destroy()).pipe(response);
      if (!response.destroyed) await once(response, "close");
      watches.delete(response);
      real.destroy();
    };
    serve().catch(() => response.destroy());
  };
  const server = secured ? createTlsServer(secured, listener) : createServer(listener);
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");

  const folder = await mkdtemp(join(tmpdir(), "pawl-proxy-"));
  const proxy: FaultProxy = {
    kubeconfig: join(folder, "kubeconfig"),
    url: `${secured ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [],
    intercept,
    openWatches: () => watches.size,
    cutWatches(how = "reset") {
      for (const [response, detach] of watches) {
        detach();
        // Only a bare TCP socket can send a reset.
        if (how === "reset") response.socket?.[secured ? "destroy" : "resetAndDestroy"]();
        if (how === "end") response.end();
        if (how === "expire") response.end(EXPIRY_FRAME);
      }
      watches.clear();
    },
    async close() {
      closing.abort(new Error("the proxy was closed"));
      server.close();
      server.closeAllConnections();
      await rm(folder, { recursive: true, force: true });
    },
  };
  const trust = secured && { "certificate-authority-data": btoa(secured.cert), "tls-server-name": "localhost" };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "proxy",
    clusters: [{ name: "proxy", cluster: { server: proxy.url, ...trust } }],
    users: [{ name: "proxy", user: secured?.user ?? {} }],
    contexts: [{ name: "proxy", context: { cluster: "proxy", user: "proxy", namespace: settings.namespace } }],
  };
  await writeFile(proxy.kubeconfig, JSON.stringify(kubeconfig), { mode: 0o600 });
  return proxy;
}
