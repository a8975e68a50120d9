import { writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { connect as connectTcp, createServer as createTcpServer, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { refOf } from "../../../src/core/k8s/object.js";
import { ClusterAccessError } from "../../../src/core/primitives/errors.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { selfSigned } from "./certificates.js";
import {
  base64,
  failureOf,
  kubeconfigOf,
  listen,
  open,
  openProxied,
  openWith,
  realAccess,
  scratch,
  useNamespace,
} from "./fixtures.js";

const place = useNamespace("kube-connection");
const { entry, endpoint, token } = await realAccess();
const [host, ann, bob] = await Promise.all([selfSigned("front.test"), selfSigned("ann"), selfSigned("bob")]);
const VERSION = /^1\.\d+\.\d+$/;

function splice(client: Duplex, port: string): Socket {
  const upstream = connectTcp(Number(port), "127.0.0.1");
  pipeline(client, upstream, client, () => {});
  return upstream;
}

async function expectNoAccess(cluster: Cluster, message: RegExp) {
  for (const error of await Promise.all([cluster.version(), cluster.discover()].map(failureOf))) {
    expect(error).toBeInstanceOf(ClusterAccessError);
    expect(error.message).toMatch(message);
    expect(error.message).toContain(cluster.server);
    expect(error.message).not.toMatch(/s3cret|\n/);
  }
}

describe("client certificates", () => {
  /** A front to the real server that admits these certificates alone. */
  async function front(...admitted: { cert: string }[]) {
    const { proxy } = await openProxied();
    const names: unknown[] = [];
    const server = createTlsServer({ ...host, ca: admitted.map(({ cert }) => cert), requestCert: true }, (socket) => {
      names.push(socket.getPeerCertificate().subject.CN);
      splice(socket, new URL(proxy.url).port);
    });
    const trust = { "certificate-authority-data": base64(host.cert), "tls-server-name": "front.test" };
    return { names, cluster: { server: `https://127.0.0.1:${await listen(server)}`, ...trust } };
  }
  const inline = ({ cert, key }: typeof ann) => ({
    "client-certificate-data": base64(cert),
    "client-key-data": base64(key),
  });

  test("one in the kubeconfig is shown, on a connection that is kept", async () => {
    const { names, cluster: through } = await front(ann);
    const cluster = await openWith(through, inline(ann));
    for (let i = 0; i < 5; i++) expect(await cluster.version()).toMatch(VERSION);
    expect(names).toEqual(["ann"]);
  });

  test("one in files is replaced when they are", async () => {
    const { names, cluster: through } = await front(ann, bob);
    const path = scratch({
      config: kubeconfigOf(through, { "client-certificate": "cert", "client-key": "key" }),
      ...ann,
    });
    const cluster = await open(path("config"));
    await cluster.version();
    for (const [file, text] of Object.entries(bob)) writeFileSync(path(file), text);
    vi.setSystemTime(Date.now() + 61_000);
    onTestFinished(() => void vi.useRealTimers());
    await cluster.version();
    expect(names).toEqual(["ann", "bob"]);
  });

  test("one may come from an exec plugin", async () => {
    const { names, cluster: through } = await front(bob);
    const apiVersion = "client.authentication.k8s.io/v1beta1";
    const answer = {
      apiVersion,
      kind: "ExecCredential",
      status: { clientCertificateData: bob.cert, clientKeyData: bob.key },
    };
    const exec = { apiVersion, command: process.execPath, args: ["-p", "process.argv[1]", JSON.stringify(answer)] };
    await (await openWith(through, { exec })).version();
    expect(names).toEqual(["bob"]);
  });

  test("a server that wants one says so", async () => {
    await expectNoAccess(await openWith((await front(ann)).cluster), /did not accept the client certificate/);
  });
});

describe("proxies", () => {
  /** It tunnels to the real server, whatever name it is asked for. */
  async function tunnel(login: string) {
    const targets: unknown[] = [];
    const upstreams: Socket[] = [];
    const server = createHttpServer().on("connect", ({ url, headers }, socket) => {
      targets.push(url);
      if (headers["proxy-authorization"] !== `Basic ${base64(login)}`)
        return void socket.end("HTTP/1.1 407 Login\r\n\r\n");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      upstreams.push(splice(socket, endpoint.url.port));
    });
    const bytesRead = () => upstreams.reduce((sum, socket) => sum + socket.bytesRead, 0);
    return { targets, bytesRead, address: `127.0.0.1:${await listen(server)}` };
  }

  test("proxy-url is used with its login, and large answers travel compressed", async () => {
    const { targets, bytesRead, address } = await tunnel("me:p@ss");
    const large = await place.admin.create(place.configMap("large", { text: "é".repeat(200_000) }));
    const cluster = await openWith({ ...entry, "proxy-url": `http://me:p%40ss@${address}` }, { token });
    expect(await cluster.get(refOf(large))).toEqual(large);
    expect(targets).toEqual([endpoint.url.host]);
    expect(bytesRead()).toBeLessThan(100_000);
  });

  test("HTTPS_PROXY is used, and the proxy resolves the name", async () => {
    const { targets, address } = await tunnel("me:pass");
    const named = { ...entry, server: "https://cluster.localhost", "tls-server-name": "127.0.0.1" };
    const cluster = await openWith(named, { token }, { env: { HTTPS_PROXY: `me:pass@${address}` } });
    expect(await cluster.version()).toMatch(VERSION);
    expect(targets).toEqual(["cluster.localhost:443"]);
  });

  test("a proxy's refusal names the proxy, without its password", async () => {
    const { address } = await tunnel("me:pass");
    const cluster = await openWith({ ...entry, "proxy-url": `http://me:s3cret@${address}` }, { token });
    await expectNoAccess(cluster, /through the proxy http:\/\/127\.0\.0\.1:\d+: the proxy answered 407/);
  });
});

describe("a cluster that cannot be reached gives one clear error", () => {
  test("nothing listens", async () => {
    const server = createTcpServer();
    const port = await listen(server);
    server.close();
    await expectNoAccess(
      await openWith({ server: `https://127.0.0.1:${port}` }),
      /cannot reach .*: connection refused$/,
    );
  });

  test("the handshake never ends", async () => {
    const server = `https://127.0.0.1:${await listen(createTcpServer())}`;
    await expectNoAccess(await openWith({ server }, {}, { timing: { connectMs: 300 } }), /no connection after 0.3 s$/);
  });

  test.for<[string, object, RegExp]>([
    ["an unknown authority", { "certificate-authority-data": base64(host.cert) }, /not signed by a trusted authority/],
    ["no authority", { "certificate-authority-data": undefined }, /not signed by a trusted authority/],
    ["another name", { "tls-server-name": "other.test" }, /certificate is for another name/],
  ])("its certificate has %s", async ([, change, message]) => {
    await expectNoAccess(await openWith({ ...entry, ...change }, { token }), message);
  });

  test("unless the kubeconfig asks not to verify", async () => {
    const cluster = await openWith({ server: entry.server, "insecure-skip-tls-verify": true }, { token });
    expect(await cluster.version()).toMatch(VERSION);
  });

  test.for([200, 302, 403, 404])("a web server answers %i", async (status) => {
    const site = createHttpServer((_request, response) =>
      response.writeHead(status, { "content-type": "text/html" }).end("<p>"),
    );
    const cluster = await openWith({ server: `http://127.0.0.1:${await listen(site)}` });
    await expectNoAccess(cluster, /does not answer like a Kubernetes API server/);
    await expect(cluster.get(refOf(place.configMap("any")))).rejects.toThrow(ClusterAccessError);
  });

  test("the URL says http and the server speaks TLS", async () => {
    await expectNoAccess(await openWith({ server: entry.server.replace("https", "http") }), /it wants https/);
  });
});
