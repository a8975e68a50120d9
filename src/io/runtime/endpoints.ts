import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import type { Metrics } from "./metrics.js";

export interface Address {
  /** 0 takes any free one. */
  port: number;
  /** Every interface unless given, since probes come from outside the pod. */
  host?: string;
}

export interface Endpoints {
  port: number;
  close(): void;
}

const TEXT = { "content-type": "text/plain; version=0.0.4; charset=utf-8" };

/** Answers `/healthz`, `/readyz` and `/metrics`, and returns false for another path. */
export function answerProbe(
  request: IncomingMessage,
  response: ServerResponse,
  metrics: Metrics,
  whyUnready: () => string | undefined,
): boolean {
  const path = request.url?.split("?")[0];
  if (path !== "/healthz" && path !== "/readyz" && path !== "/metrics") return false;
  const answer = (): [status: number, body: string] => {
    try {
      if (path === "/metrics") return [200, metrics.text()];
      const why = path === "/readyz" ? whyUnready() : undefined;
      return why === undefined ? [200, "ok\n"] : [503, `${why}\n`];
    } catch (error) {
      return [500, `${messageOf(error)}\n`];
    }
  };
  const [status, body] = answer();
  response.writeHead(status, TEXT).end(body);
  return true;
}

/** Serves the probes and nothing else. `whyUnready` answers undefined when all is well. */
export async function serveEndpoints(
  { port, host }: Address,
  metrics: Metrics,
  whyUnready: () => string | undefined,
): Promise<Endpoints> {
  const server = createServer((request, response) => {
    if (!answerProbe(request, response, metrics, whyUnready)) response.writeHead(404, TEXT).end("not found\n");
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new PawlError(`cannot serve health and metrics on port ${port}: ${messageOf(error)}`, { cause: error });
  });
  return {
    port: (server.address() as AddressInfo).port,
    close: () => server.close().closeAllConnections(),
  };
}
