import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { createSecureContext } from "node:tls";
import { decodeText, InputError, messageOf, PawlError } from "../../core/primitives/index.js";
import { readInputFile } from "../../inputs/sources/input/files.js";
import type { Address } from "../../io/runtime/endpoints.js";

export interface TlsFiles {
  cert: string;
  key: string;
}

/** The content of `TlsFiles`, in PEM. */
export type KeyPair = TlsFiles;

export interface Server {
  url: string;
  useKeyPair(pair: KeyPair): void;
  /** Takes no more connections, and resolves when those that are open have been answered. */
  close(): Promise<void>;
}

const CLOSE_WITHIN_MS = 5000;
/** Longer than a load balancer keeps an idle connection, which would otherwise meet a closed one. */
const KEEP_ALIVE_MS = 95_000;

export async function readKeyPair(files: TlsFiles): Promise<KeyPair> {
  const textOf = async (file: string): Promise<string> => decodeText((await readInputFile(file)).bytes, file);
  const pair = { cert: await textOf(files.cert), key: await textOf(files.key) };
  try {
    if (!pair.cert || !pair.key) throw new Error("one of them is empty");
    createSecureContext(pair);
  } catch (error) {
    throw new InputError(
      `${files.cert} and ${files.key} are not a certificate and its key in PEM: ${messageOf(error)}`,
    );
  }
  return pair;
}

export async function listen(
  { host, port }: Address,
  pair: KeyPair | undefined,
  listener: RequestListener,
): Promise<Server> {
  const options = { requestTimeout: 30_000, headersTimeout: 20_000, keepAliveTimeout: KEEP_ALIVE_MS };
  const secure = pair && createTlsServer({ ...options, ...pair }, listener);
  const server = secure ?? createServer(options, listener);
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    throw new PawlError(`cannot listen on ${host ?? ""}:${port}: ${messageOf(error)}`, { cause: error });
  });
  const bound = server.address() as AddressInfo;
  return {
    url: `${secure ? "https" : "http"}://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`,
    useKeyPair: (fresh) => secure?.setSecureContext(fresh),
    async close() {
      const timer = setTimeout(() => server.closeAllConnections(), CLOSE_WITHIN_MS);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(timer);
    },
  };
}
