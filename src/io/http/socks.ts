import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import { SocksClient } from "socks";
import { messageOf } from "../../core/primitives/index.js";
import { hostOf, portOf } from "./url.js";

/** Asks a SOCKS5 proxy, on a connection to it, to lead on to the server. */
export async function tunnelBySocks(socket: Socket, proxy: URL, server: URL): Promise<void> {
  const login = { userId: unescape(proxy.username), password: unescape(proxy.password) };
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: { type: 5, host: hostOf(proxy), port: portOf(proxy), ...login },
    destination: { host: hostOf(server), port: portOf(server) },
  }).catch((error: unknown) => {
    // The library's error carries the password.
    throw new Error(`the proxy gave no connection: ${messageOf(error)}`);
  });
}
