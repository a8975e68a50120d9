import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { onTestFinished } from "vitest";

/** A proxy that tunnels every host to one local port, so that a remote name needs no network. Without a port it refuses. */
export async function proxyTo(port?: number) {
  const asked: string[] = [];
  const logins: (string | undefined)[] = [];
  const server = createServer().on("connect", ({ url = "", headers }, client) => {
    asked.push(url);
    logins.push(headers["proxy-authorization"]);
    if (port === undefined) return void client.on("error", () => {}).end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const upstream = connect(port, "127.0.0.1");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client
      .on("error", () => upstream.destroy())
      .pipe(upstream.on("error", () => client.destroy()))
      .pipe(client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { asked, logins, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
