import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import type { AddressInfo, Server, Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, inject, onTestFinished, vi } from "vitest";
import { CONFIG_MAP, CRD, NAMESPACE } from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import type { Cluster, ConnectOptions } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";
import { resolveSettings } from "../../../src/io/kube/resolve-settings.js";
import { type Intercept, startProxy } from "../../support/fault-proxy.js";

export const unique = (prefix: string) => `${prefix}-${randomUUID().slice(0, 8)}`;
export const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 25 });

export function failureOf(work: Promise<unknown>): Promise<any> {
  return work.then(
    () => Promise.reject(new Error("expected a failure")),
    (error: unknown) => error,
  );
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Writes files into a folder that goes with the test, and returns the way to their paths. */
export function scratch(files: Record<string, string | object> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "pawl-kube-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const path = (name = "") => join(folder, name);
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(path(name)), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(path(name), isRaw ? content : JSON.stringify(content));
  }
  return path;
}

export const kubeconfigOf = (cluster: object, user: object = {}) => ({
  "current-context": "test",
  clusters: [{ name: "test", cluster }],
  users: [{ name: "test", user }],
  contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
});

export const base64 = (text = "") => Buffer.from(text).toString("base64");

/** A connection that closes with the test, and sees nothing of this machine's environment. */
export async function open(kubeconfig: string, options: ConnectOptions = {}): Promise<Cluster> {
  const cluster = await connect({ kubeconfig, env: {}, ...options });
  onTestFinished(() => cluster.close());
  return cluster;
}

export const openWith = (cluster: object, user: object = {}, options: ConnectOptions = {}) =>
  open(scratch({ config: kubeconfigOf(cluster, user) })("config"), options);

export async function openProxied(
  intercept?: Intercept,
  options: ConnectOptions = {},
  upstream = inject("kubeconfig"),
) {
  const proxy = await startProxy(upstream, intercept);
  onTestFinished(() => proxy.close());
  return { proxy, cluster: await open(proxy.kubeconfig, options) };
}

/** Serves on loopback until the test ends, and returns the port. */
export async function listen(server: Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** The test cluster's entry in a kubeconfig, and its administrator's token. */
export async function realAccess() {
  const { endpoint, credentials } = await resolveSettings({ kubeconfig: inject("kubeconfig"), env: {} });
  const { authorization = "" } = await credentials(new AbortController().signal);
  const entry = { server: endpoint.url.origin, "certificate-authority-data": base64(endpoint.authority) };
  return { entry, endpoint, token: authorization.replace("Bearer ", "") };
}

export async function whoAmI(cluster: Cluster): Promise<any> {
  const { body } = await cluster.request({
    method: "POST",
    path: "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    body: { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" },
  });
  return (body as any).status.userInfo;
}

/** An administrator's connection and a namespace, for the length of the test file. */
export function useNamespace(prefix: string) {
  const namespace = unique(prefix);
  const place = {
    namespace,
    admin: undefined as unknown as Cluster,
    configMap: (name: string, data: object = {}, labels?: Record<string, string>) => ({
      ...CONFIG_MAP,
      metadata: { name, namespace, labels },
      data,
    }),
  };
  beforeAll(async () => {
    place.admin = await connect({ kubeconfig: inject("kubeconfig"), env: {} });
    await place.admin.create({ ...NAMESPACE, metadata: { name: namespace } });
  });
  afterAll(async () => {
    await place.admin.delete({ ...NAMESPACE, name: namespace });
    place.admin.close();
  });
  return place;
}

export function crdOf(group: string, spec: object = { type: "object", "x-kubernetes-preserve-unknown-fields": true }) {
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  return {
    ...CRD,
    metadata: { name: `geese.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Goose", plural: "geese" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
}

/** A new kind that is served until the test ends. Its plural cannot be guessed. */
export async function serveKind(admin: Cluster, crd = crdOf(`${unique("kube")}.pawl.test`)) {
  const type = { apiVersion: `${crd.spec.group}/v1`, kind: "Goose" };
  await admin.apply(crd);
  onTestFinished(async () => {
    await admin.delete(refOf(crd));
  });
  await eventually(() => collect(admin.list(type)));
  return type;
}
