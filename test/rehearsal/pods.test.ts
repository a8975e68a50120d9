import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, inject, test, vi } from "vitest";
import { CONFIG_MAP, NODE, POD, SECRET, SERVICE, VALIDATING_WEBHOOK } from "../../src/core/k8s/kinds.js";
import type { KubeObject, TypeRef } from "../../src/core/k8s/object.js";
import { standInCrd } from "../../src/core/rehearsal/copy.js";
import type { Cluster } from "../../src/io/kube/cluster.js";
import { connect } from "../../src/io/kube/connect.js";
import { configOf } from "../../src/io/oci/config.js";
import type { Sandbox } from "../../src/io/sandbox/sandbox.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { IMAGE_ROOT, newFolder } from "./support/rehearse.js";

let sandbox: Sandbox;
let cluster: Cluster;

const eventually = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 90_000, interval: 250 });

beforeAll(async () => {
  const nodes = ["ssd", "hdd"].map((disk) => ({
    plural: "nodes",
    object: { ...NODE, metadata: { name: `${disk}-1`, uid: disk, labels: { disk } } },
  }));
  const image = { root: IMAGE_ROOT, config: configOf({ User: "nonroot", Env: ["FROM_IMAGE=yes"] }) };
  const runtime = {
    runner: inject("runner"),
    isWanted: ({ metadata }: KubeObject) => metadata.labels?.real !== undefined,
    imageOf: () => image,
  };
  // The one before the sandbox's own, as for a cluster that is a version behind.
  sandbox = await startSandbox({ copy: { ...runtime, seeds: nodes, minor: "1.33" } });
  cluster = await connect({ kubeconfig: sandbox.kubeconfig });
});

afterAll(async () => {
  cluster.close();
  await sandbox.stop();
});

const sh = (name: string, script: string, more: object = {}) => ({
  name,
  image: "any",
  command: ["sh", "-c", script],
  ...more,
});
const create = (type: TypeRef, name: string, rest: object) =>
  cluster.create({ ...type, metadata: { name, namespace: "default", labels: { real: name } }, ...rest });
const statusOf = async (name: string): Promise<any> =>
  (await cluster.get({ ...POD, namespace: "default", name }))?.status;
const logOf = (pod: string, container: string) =>
  sandbox.runtime?.pods
    .find(({ name }) => name === pod)
    ?.runs.findLast((run) => run.container === container)
    ?.log.trim();

test("a copy has the minor version of its cluster", async () => {
  expect(await cluster.version()).toMatch(/^1\.33\./);
});

test.concurrent("init containers, a sidecar, volumes and the downward API work as on a node", async () => {
  await create(SECRET, "login", { stringData: { password: "first" } });
  await create(CONFIG_MAP, "settings", { data: { MODE: "fast" } });
  const volumeMounts = ["work", "login", "labels"].map((name) => ({ name, mountPath: `/${name}` }));
  const script = `echo $(cat /work/order /labels/all) $0 $FROM_IMAGE $X_MODE $LIMIT $(id -u) $(cat /var/run/secrets/kubernetes.io/serviceaccount/namespace)
    until grep -q second /login/password; do sleep 0.2; done`;
  await create(POD, "whole", {
    spec: {
      restartPolicy: "Never",
      initContainers: [
        sh("first", "echo init > /work/order", { volumeMounts }),
        sh("sidecar", "sleep 1; echo sidecar >> /work/order; touch /up; sleep 500", {
          volumeMounts,
          restartPolicy: "Always",
          startupProbe: { exec: { command: ["test", "-f", "/up"] } },
        }),
      ],
      containers: [
        sh("main", script, {
          args: ["$(POD)"],
          volumeMounts,
          resources: { limits: { memory: "64Mi" } },
          envFrom: [{ prefix: "X_", configMapRef: { name: "settings" } }],
          env: [
            { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
            { name: "LIMIT", valueFrom: { resourceFieldRef: { resource: "limits.memory", divisor: "1Mi" } } },
          ],
        }),
      ],
      volumes: [
        { name: "work", emptyDir: {} },
        { name: "login", secret: { secretName: "login" } },
        { name: "labels", downwardAPI: { items: [{ path: "all", fieldRef: { fieldPath: "metadata.labels" } }] } },
      ],
    },
  });
  await eventually(() =>
    expect(logOf("whole", "main")).toBe('init sidecar real="whole" whole yes fast 64 65532 default'),
  );
  await cluster.patch(
    { ...SECRET, namespace: "default", name: "login" },
    { type: "merge", body: { stringData: { password: "second" } } },
  );
  await eventually(async () => expect((await statusOf("whole")).phase).toBe("Succeeded"));
});

test.concurrent("a liveness probe that fails restarts its container, and a hostPath is not the machine's", async () => {
  const container = sh("main", "echo host: $(ls /host); sleep 500", {
    volumeMounts: [{ name: "host", mountPath: "/host" }],
    livenessProbe: { tcpSocket: { port: 9 }, periodSeconds: 1, failureThreshold: 1, initialDelaySeconds: 1 },
  });
  await create(POD, "dying", {
    spec: { containers: [container], volumes: [{ name: "host", hostPath: { path: IMAGE_ROOT } }] },
  });
  await eventually(async () => expect((await statusOf("dying")).containerStatuses[0].restartCount).toBeGreaterThan(0));
  await eventually(() => expect(logOf("dying", "main")).toBe("host:"));
});

test.concurrent("a pod goes only to a node that suits it, and waits for one", async () => {
  const place = async (disk: string) => {
    await cluster.create({
      ...POD,
      metadata: { name: disk, namespace: "default" },
      spec: { nodeSelector: { disk }, containers: [sh("main", "")] },
    });
    return async (): Promise<any> => cluster.get({ ...POD, namespace: "default", name: disk });
  };
  const [onSsd, onTape] = [await place("ssd"), await place("tape")];
  await eventually(async () => expect((await onSsd()).spec.nodeName).toBe("ssd-1"));
  const message = "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.";
  await eventually(async () =>
    expect((await onTape()).status.conditions).toMatchObject([{ reason: "Unschedulable", message }]),
  );
  await cluster.patch({ ...NODE, name: "hdd-1" }, { type: "merge", body: { metadata: { labels: { disk: "tape" } } } });
  await eventually(async () => expect((await onTape()).spec.nodeName).toBe("hdd-1"));
});

const CONVERTER = `
const read = (name) => require("fs").readFileSync("/tls/" + name);
require("https").createServer({ key: read("key"), cert: read("cert") }, async (incoming, answer) => {
  const { request, ...review } = JSON.parse(Buffer.concat(await incoming.toArray()));
  const convertedObjects = request.objects.map((object) => ({ ...object, apiVersion: request.desiredAPIVersion, converted: true }));
  answer.setHeader("content-type", "application/json").end(JSON.stringify({ ...review, response: { uid: request.uid, result: { status: "Success" }, convertedObjects } }));
}).listen(443);`;

test.concurrent("a conversion webhook is called, and one that is registered by a loopback URL is not", async () => {
  const cwd = newFolder();
  const subject = ["-subj", "/CN=converter", "-addext", "subjectAltName=DNS:converter.default.svc"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out", "cert", ...subject],
    { cwd, stdio: "ignore" },
  );
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(cwd, name), "base64"));
  await create(SECRET, "tls", { data: { key, cert } });
  const server = {
    name: "main",
    image: "any",
    command: ["node", "-e", CONVERTER],
    ports: [{ containerPort: 443 }],
    volumeMounts: [{ name: "tls", mountPath: "/tls" }],
  };
  await create(POD, "converter", {
    spec: { containers: [server], volumes: [{ name: "tls", secret: { secretName: "tls" } }] },
  });
  await create(SERVICE, "converter", { spec: { selector: { real: "converter" }, ports: [{ port: 443 }] } });
  const crd: any = standInCrd({ apiVersion: "example.org/v1", kind: "Part", plural: "parts", namespaced: true });
  crd.spec.versions.push({ ...crd.spec.versions[0], name: "v2", storage: false });
  const clientConfig = { caBundle: cert, service: { namespace: "default", name: "converter" } };
  crd.spec.conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
  await cluster.create(crd);
  await eventually(() => create({ apiVersion: "example.org/v1", kind: "Part" }, "bolt", {}));
  const inV2 = { apiVersion: "example.org/v2", kind: "Part", namespace: "default", name: "bolt" };
  await eventually(async () => expect(await cluster.get(inV2)).toMatchObject({ converted: true }));

  let calls = 0;
  const local = createServer((socket) => void (calls++, socket.destroy()));
  await once(local.listen(0, "127.0.0.1"), "listening");
  const webhook = {
    name: "local.example.org",
    clientConfig: { url: `https://127.0.0.1:${(local.address() as any).port}/` },
    rules: [{ apiGroups: ["example.org"], apiVersions: ["v1"], operations: ["CREATE"], resources: ["parts"] }],
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
  };
  await cluster.create({ ...VALIDATING_WEBHOOK, metadata: { name: "local" }, webhooks: [webhook] });
  const nut = { apiVersion: "example.org/v1", kind: "Part", metadata: { name: "nut", namespace: "default" } };
  await eventually(() => expect(cluster.create(nut, { dryRun: true })).rejects.toThrow("failed calling webhook"));
  local.close();
  expect(calls).toBe(0);
});
