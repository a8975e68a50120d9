import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { BrokerClient } from "../../../src/apps/controllers/service-catalog/client.js";
import { type SendOptions, send } from "../../../src/io/http/request.js";
import type { Context } from "../../../src/io/runtime/context.js";
import { downloadRelease } from "../../../src/io/sandbox/download.js";
import { proxyTo } from "../../support/tunnel-proxy.js";
import { selfSigned } from "../kube/certificates.js";

const { signal } = new AbortController();
const identity = await selfSigned("api.invalid");
const echo: RequestListener = ({ headers, url }, response) => response.end(JSON.stringify({ at: headers.host + url! }));

async function proxyToServer() {
  const server = createTlsServer(identity, echo);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return proxyTo((server.address() as AddressInfo).port);
}

async function get(url: string, options: Omit<SendOptions, "signal">) {
  return JSON.parse(await text(await send(new URL(url), { headers: {} }, { ...options, signal })));
}

async function askBroker(proxy: string) {
  vi.stubEnv("HTTPS_PROXY", proxy).stubEnv("NO_PROXY", "other.invalid");
  onTestFinished(() => void vi.unstubAllEnvs());
  const spec = { url: "https://api.invalid/osb/", caBundle: btoa(identity.cert) };
  const client = await BrokerClient.of({ signal } as Context, {
    apiVersion: "",
    kind: "",
    metadata: { name: "a" },
    spec,
  });
  return client.send({ method: "GET", path: "/v2/%2E%2E" });
}

test.for([".api.invalid", "other.invalid api.invalid"])("NO_PROXY=%s does not exempt api.invalid", async (NO_PROXY) => {
  const proxy = await proxyToServer();
  const options = { env: { HTTPS_PROXY: proxy.url, NO_PROXY }, tls: { ca: identity.cert } };
  expect(await get("https://api.invalid/a?b", options)).toEqual({ at: "api.invalid/a?b" });
  expect(proxy.asked).toEqual(["api.invalid:443"]);
});

test("the server's certificate is checked inside the tunnel", async () => {
  const env = { HTTPS_PROXY: (await proxyToServer()).url };
  await expect(get("https://api.invalid", { env })).rejects.toThrow(/self.signed/);
  await expect(get("https://other.invalid", { env, tls: { ca: identity.cert } })).rejects.toThrow("altnames");
});

test.for([
  ["me:50%", "me:50%"],
  [":p%40ss", ":p@ss"],
])("plain http goes through HTTP_PROXY, with the login %s", async ([written, sent]) => {
  const proxy = createServer(({ url, headers }, response) =>
    response.end(JSON.stringify([url, headers.host, headers["proxy-authorization"]])),
  );
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const env = { HTTP_PROXY: `http://${written}@127.0.0.1:${(proxy.address() as AddressInfo).port}` };
  expect(await get("http://api.invalid:81/a?b", { env })).toEqual([
    "http://api.invalid:81/a?b",
    "api.invalid:81",
    `Basic ${btoa(sent!)}`,
  ]);
});

test("a proxy of another protocol is refused by name", async () => {
  const env = { HTTPS_PROXY: "socks4://proxy.invalid" };
  await expect(get("https://api.invalid", { env })).rejects.toThrow("HTTPS_PROXY is not an http, https or socks5 URL");
});

test("a broker is reached through the proxy, with its own authority and the path as it was given", async () => {
  const reply = await askBroker((await proxyToServer()).url);
  expect(reply).toMatchObject({ status: 200, body: { at: "api.invalid/osb/v2/%2E%2E" } });
});

test("a request that the proxy refuses cannot have reached the broker", async () => {
  const reply = await askBroker((await proxyTo()).url);
  expect(reply).toMatchObject({ status: 0, mayHaveArrived: false });
  expect(reply.summary).toContain("the proxy answered 403");
});

test("the sandbox downloads through the proxy", async () => {
  const proxy = await proxyTo();
  const release = { url: "https://api.invalid/helm", checksumUrl: "https://api.invalid/helm.sha256" };
  const downloading = downloadRelease(release, "unused", { env: { HTTPS_PROXY: proxy.url } });
  await expect(downloading).rejects.toThrow("helm.sha256: the proxy answered 403");
});
