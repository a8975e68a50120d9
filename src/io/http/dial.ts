import { once } from "node:events";
import { request } from "node:http";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import { unlessAborted } from "./abort.js";
import { loadSecureContext } from "./trust.js";
import { basicAuthorization, hostOf, isSocks, portOf } from "./url.js";

/** Node's default gives up on an address after 250 ms, which a distant server needs just to answer. */
const ADDRESS_ATTEMPT_MS = 2000;

export interface Route {
  url: URL;
  proxy?: URL;
  /** The name that the server's certificate must show. The URL's host unless given. */
  serverName?: string;
}

function identifiedAs(name: string): ConnectionOptions {
  return { host: name, servername: isIP(name) ? undefined : name };
}

function tunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const target = `${server.hostname}:${portOf(server)}`;
  const login = basicAuthorization(proxy);
  const headers = { host: target, ...(login && { "proxy-authorization": login }) };
  return new Promise((resolve, reject) => {
    request({ method: "CONNECT", path: target, headers, signal, createConnection: () => socket })
      .on("connect", ({ statusCode, statusMessage }) => {
        if (statusCode === 200) resolve();
        else reject(new Error(`the proxy answered ${statusCode} ${statusMessage}`));
      })
      .on("error", reject)
      .end();
  });
}

/** A connection that is ready for a request: through the proxy, if there is one, and past the TLS handshake. */
export async function dial(
  { url, proxy, serverName }: Route,
  tls: ConnectionOptions,
  signal: AbortSignal,
): Promise<Socket> {
  const socks = proxy && isSocks(proxy) ? await import("./socks.js") : undefined;
  const firstHop = proxy ?? url;
  let socket = connectTcp({
    host: hostOf(firstHop),
    port: portOf(firstHop),
    noDelay: true,
    autoSelectFamilyAttemptTimeout: ADDRESS_ATTEMPT_MS,
  });
  const secure = async (options: ConnectionOptions): Promise<void> => {
    socket = connectTls({ ...options, secureContext: options.secureContext ?? loadSecureContext(options), socket });
    await once(socket, "secureConnect", { signal });
  };
  try {
    await once(socket, "connect", { signal });
    if (proxy?.protocol === "https:") await secure(identifiedAs(hostOf(proxy)));
    if (proxy && socks) await unlessAborted(socks.tunnelBySocks(socket, proxy, url), signal);
    else if (proxy) await tunnel(socket, proxy, url, signal);
    if (url.protocol === "https:") await secure({ ...identifiedAs(serverName ?? hostOf(url)), ...tls });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
