import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** `hang-up` drops the connection after the request has arrived. */
export type Line = [status: number, body?: object | string] | "hang-up";

/** Somebody else's broker: it speaks only 2.14, wants a token, and says what its script tells it to. */
export class ScriptedBroker {
  readonly services: any[];
  /** By the last ID in the path. The last line is repeated. */
  readonly scripts = new Map<string, Line[]>();
  readonly heard: { id: string; call: string; query: URLSearchParams; body: any }[] = [];
  readonly #server = createServer((request, response) => {
    void text(request).then((body) => {
      const { pathname, searchParams: query } = new URL(request.url!, this.url);
      const line = this.#lineFor(request.headers, request.method!, pathname, query, body);
      if (line === "hang-up") return void response.destroy();
      const [status, content = {}] = line;
      response.writeHead(status).end(typeof content === "string" ? content : JSON.stringify(content));
    });
  });

  constructor(services: any[]) {
    this.services = services;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async start(): Promise<this> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return this;
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  callsFor(id: string): string[] {
    return this.heard.filter((each) => each.id === id).map(({ call }) => call);
  }

  #lineFor(headers: Record<string, unknown>, method: string, path: string, query: URLSearchParams, body: string): Line {
    if (headers.authorization !== "Bearer t0ken") return [401];
    if (headers["x-broker-api-version"] !== "2.14") return [412];
    if (path === "/base/v2/catalog") return [200, { services: this.services }];
    const [, id = "", polls] = /([^/]+)(\/last_operation)?$/.exec(path.replace(/^\/base\/v2/, "")) ?? [];
    this.heard.push({ id, call: polls ? "POLL" : method, query, body: body && JSON.parse(body) });
    const script = this.scripts.get(id) ?? [[method === "PUT" ? 201 : 200]];
    return script.length > 1 ? script.shift()! : script[0]!;
  }
}
