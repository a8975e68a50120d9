import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, PawlError } from "../model/errors.js";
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

/** Serves `/healthz`, `/readyz` and `/metrics`. `whyUnready` answers undefined when all is well. */
export async function serveEndpoints(
  { port, host }: Address,
  metrics: Metrics,
  whyUnready: () => string | undefined,
): Promise<Endpoints> {
  const answer = (path: string | undefined): [status: number, body: string] => {
    if (path === "/healthz") return [200, "ok\n"];
    if (path !== "/readyz" && path !== "/metrics") return [404, "not found\n"];
    try {
      if (path === "/metrics") return [200, metrics.text()];
      const why = whyUnready();
      return why === undefined ? [200, "ok\n"] : [503, `${why}\n`];
    } catch (error) {
      return [500, `${messageOf(error)}\n`];
    }
  };
  const server = createServer((request, response) => {
    const [status, body] = answer(request.url?.split("?")[0]);
    response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(body);
  });
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new PawlError(`cannot serve health and metrics on port ${port}: ${messageOf(error)}`, { cause: error });
  });
  return {
    port: (server.address() as AddressInfo).port,
    close: () => server.close().closeAllConnections(),
  };
}
