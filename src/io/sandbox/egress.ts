import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createServer } from "node:http";
import type { Socket } from "node:net";
import { splice } from "../containers/pod-network.js";
import { Runtime } from "../containers/runtime.js";
import { FILES } from "./configuration.js";

/** Gives the API server a way to the pods that really run, such as a webhook's, and to nothing else. */
export async function serveEgress(workDirectory: string, runtime: Runtime, signal: AbortSignal): Promise<void> {
  const server = createServer().on("connect", ({ url = "" }, client: Socket) => {
    const [address = "", port = ""] = url.split(":");
    const pod = /^\d{1,5}$/.test(port) && Number(port) < 65_536 ? runtime.podAt(address) : undefined;
    const refuse = (): void => void client.end("HTTP/1.1 502 nothing answers there in the copy\r\n\r\n");
    client.on("error", () => {});
    if (!pod) return refuse();
    pod.connect(Number(port)).then((socket) => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      splice(client, socket);
    }, refuse);
  });
  // A socket's path is limited to about 100 bytes.
  const folder = openSync(workDirectory, "r");
  server.once("close", () => closeSync(folder));
  await once(server.listen({ path: `/proc/self/fd/${folder}/${FILES.egressSocket}`, signal }), "listening", { signal });
}
