import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { expect } from "vitest";
import { eventually, type Scene } from "../../engine/operations/apply/scene.js";
import { startPawl } from "../../support/pawl.js";
import { test as browserTest, expectNoSecret } from "./browser.js";

/** A tunnel to the dashboard, which hears every byte of its answers and can be cut or silenced. */
export async function tunnelTo(url: URL) {
  const sockets = new Set<Socket>();
  const tunnel = {
    url: "",
    heard: "",
    isOpen: true,
    isSilent: false,
    cut: () => sockets.forEach((socket) => socket.destroy()),
  };
  const server = createServer((near) => {
    if (!tunnel.isOpen) return void near.destroy();
    const far = connect(Number(url.port), url.hostname).on("data", (bytes) => (tunnel.heard += bytes.toString()));
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.on("data", (bytes) => tunnel.isSilent || far.write(bytes)).on("close", () => far.destroy());
    far.on("data", (bytes) => tunnel.isSilent || near.write(bytes)).on("close", () => near.end());
  }).unref();
  await once(server.listen(0, "127.0.0.1"), "listening");
  tunnel.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${url.search}`;
  return tunnel;
}

export async function startUi(args: string[]) {
  let printed: string | undefined;
  const process = startPawl([...args, "ui"], { onLine: (line) => (printed = line) });
  return { ...process, url: await eventually(() => new URL(printed ?? "")) };
}

export const test = browserTest.extend<{ ui: Awaited<ReturnType<typeof tunnelTo>> & { child: ChildProcess } }>({
  async ui({ scene }, use) {
    const { url, child, ended } = await startUi(["--kubeconfig", scene.proxy.kubeconfig, "-n", scene.home]);
    const tunnel = await tunnelTo(url);
    await use(Object.assign(tunnel, { child }));
    child.kill("SIGINT");
    expect((await ended).status).toBe(0);
    tunnel.cut();
    expectNoSecret(tunnel.heard);
  },
}).concurrent;

export const pageOf = (url: string, { home }: Scene) => `${url}#namespace=${home}&release=demo`;
