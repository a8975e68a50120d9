import { once } from "node:events";
import { request } from "node:http";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import { type ConnectionOptions, connect as connectTls, type SecureContext } from "node:tls";
import { onAbort } from "../http/abort.js";
import { type Endpoint, hostOf, portOf } from "./settings.js";

/** Node's default gives up on an address after 250 ms, which a distant cluster needs just to answer. */
const ADDRESS_ATTEMPT_MS = 2000;

function identifiedAs(name: string): ConnectionOptions {
  return { host: name, servername: isIP(name) ? undefined : name };
}

function tunnel(socket: Socket, proxy: URL, server: URL, signal: AbortSignal): Promise<void> {
  const target = `${server.hostname}:${portOf(server)}`;
  const login = Buffer.from(`${unescape(proxy.username)}:${unescape(proxy.password)}`).toString("base64");
  const headers = { host: target, ...(proxy.username ? { "proxy-authorization": `Basic ${login}` } : {}) };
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
  endpoint: Endpoint,
  secureContext: SecureContext | undefined,
  limits: { timeoutMs: number; closed: AbortSignal },
): Promise<Socket> {
  const { url, proxy } = endpoint;
  const attempt = new AbortController();
  const { signal } = attempt;
  const giveUp = (): void => attempt.abort(new Error(`no connection after ${limits.timeoutMs / 1000} s`));
  const timer = setTimeout(giveUp, limits.timeoutMs);
  const unsubscribe = onAbort(limits.closed, () => attempt.abort(limits.closed.reason));

  const firstHop = proxy ?? url;
  let socket = connectTcp({
    host: hostOf(firstHop),
    port: portOf(firstHop),
    noDelay: true,
    autoSelectFamilyAttemptTimeout: ADDRESS_ATTEMPT_MS,
  });
  const secure = async (options: ConnectionOptions): Promise<void> => {
    socket = connectTls({ ...options, socket });
    await once(socket, "secureConnect", { signal });
  };
  try {
    await once(socket, "connect", { signal });
    if (proxy?.protocol === "https:") await secure(identifiedAs(hostOf(proxy)));
    if (proxy) await tunnel(socket, proxy, url, signal);
    if (secureContext) {
      const name = endpoint.serverName ?? hostOf(url);
      await secure({ ...identifiedAs(name), secureContext, rejectUnauthorized: !endpoint.insecure });
    }
    return socket;
  } catch (error) {
    socket.destroy();
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
    unsubscribe();
  }
}
