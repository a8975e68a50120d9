import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { startPawl } from "../../support/pawl.js";

export const LOGIN = "platform:s3cret:with-colon";

export interface Reply {
  status: number;
  body: any;
  headers: http.IncomingHttpHeaders;
}

export interface Sending {
  /** Text and bytes are sent as they are. */
  body?: unknown;
  /** An empty one is left out. */
  headers?: Record<string, string>;
  ca?: string;
}

/** The path goes out as it is written, which `fetch` would not allow. */
export async function send(
  url: string,
  method: string,
  path: string,
  { body, headers, ca }: Sending = {},
): Promise<Reply> {
  const all = { authorization: `Basic ${btoa(LOGIN)}`, "x-broker-api-version": "2.17", ...headers };
  const options = {
    method,
    path,
    ca,
    agent: false,
    headers: Object.fromEntries(Object.entries(all).filter(([, value]) => value)),
  };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.startsWith("https") ? https : http)
      .request(url, options, resolve)
      .on("error", reject)
      .end(typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body));
  });
  const content = await text(response);
  const isJson = response.headers["content-type"] === "application/json";
  return { status: response.statusCode!, headers: response.headers, body: isJson ? JSON.parse(content) : content };
}

/** Starts `pawl broker run`, and resolves once it listens. */
export async function startReplica(kubeconfig: string, flags: string[]) {
  const { child, ended } = startPawl(["broker", "run", "--listen=127.0.0.1:0", ...flags], {
    env: { KUBECONFIG: kubeconfig },
  });
  let log = "";
  if (process.env.PAWL_TEST_LOG) child.stderr.pipe(process.stderr);
  const url = await new Promise<string>((resolve, reject) => {
    child.stderr.on("data", (more: string) => (log += more));
    child.stderr.on("data", function listening() {
      const found = /"url":"(https?:\/\/[^/"]+)/.exec(log)?.[1];
      if (found) resolve(found);
      if (found) child.stderr.off("data", listening);
    });
    void ended.then(({ stderr }) => reject(new Error(`the broker ended: ${stderr}`)));
  });
  return { url, child, ended, log: () => log };
}

export type Replica = Awaited<ReturnType<typeof startReplica>>;
