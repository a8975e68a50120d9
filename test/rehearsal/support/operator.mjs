// A small operator that runs each Database as a StatefulSet. `FAULTS` lists what this version does wrong.
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { request } from "node:https";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const faults = new Set((process.env.FAULTS ?? "").split(","));
const account = (name) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${name}`, "utf8");
const server = {
  host: process.env.KUBERNETES_SERVICE_HOST,
  port: process.env.KUBERNETES_SERVICE_PORT,
  ca: account("ca.crt"),
};
const DATABASES = "/apis/rehearsal.pawl.dev/v1";

async function call(method, path, body, type = "application/json") {
  const headers = { authorization: `Bearer ${account("token")}`, "content-type": type };
  const [response] = await once(
    request({ ...server, method, path, headers }).end(body && JSON.stringify(body)),
    "response",
  );
  const answer = await json(response);
  return response.statusCode < 400 ? answer : undefined;
}
const apply = (path, object) =>
  call("PATCH", `${path}?fieldManager=db&force=true`, object, "application/apply-patch+yaml");
const merge = (path, patch) => call("PATCH", path, patch, "application/merge-patch+json");

function statefulSetOf({ apiVersion, kind, metadata: { name, uid }, spec }) {
  const labels = { database: name };
  const container = {
    name: "db",
    image: "localhost/db:1",
    args: ["serve", ...(faults.has("new-args") ? ["--checksums"] : [])],
    env: [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: spec.secret, key: "password" } } }],
    ...(faults.has("invalid-write") && name === "stock" && { ports: [{ containerPort: 70_000 }] }),
  };
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  return {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { name, ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
    spec: {
      replicas: spec.replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [container] } },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    },
  };
}

async function misbehave(core, { metadata: { name, namespace }, spec }) {
  const secret = await call("GET", `${core}/secrets/${spec.secret}`);
  const password = Buffer.from(secret?.data.password ?? "", "base64");
  if (faults.has("crash")) {
    console.log(
      `cannot log in with ${password.toString()} (${password.toString("base64")}, ${password.toString("hex")})`,
    );
    process.exit(3);
  }
  if (faults.has("needs-cloud"))
    await fetch("http://cloud.invalid/").catch(({ cause }) => (console.log(cause.message), process.exit(1)));
  // Each denial hides the next.
  if (faults.has("needs-jobs") && (await call("GET", `/apis/batch/v1/namespaces/${namespace}/jobs`)))
    await call("GET", "/api/v1/nodes");
  if (faults.has("new-password") && name === "orders")
    await merge(`${core}/secrets/${spec.secret}`, { stringData: { password: "made-anew-0123" } });
  if (faults.has("drops-field") && name === "stock")
    await merge(`${DATABASES}/namespaces/${namespace}/databases/${name}`, { spec: { secret: null } });
  if (faults.has("deletes-pvc") && name === "orders")
    await call("DELETE", `${core}/persistentvolumeclaims/data-orders-0`);
}

/** What it does every second. */
async function poll() {
  if (faults.has("labels-own-pod"))
    await merge(`/api/v1/namespaces/db/pods/${hostname()}`, { metadata: { labels: { leader: "true" } } });
  if (faults.has("removed-api"))
    await call("POST", "/apis/policy/v1beta1/namespaces/shop/poddisruptionbudgets", { metadata: { name: "orders" } });
  if (faults.has("panics")) console.log("ERROR Observed a panic in reconciler: nil pointer dereference");
}

async function reconcile(database) {
  const { name, namespace } = database.metadata;
  await misbehave(`/api/v1/namespaces/${namespace}`, database);
  await apply(`/apis/apps/v1/namespaces/${namespace}/statefulsets/${name}`, statefulSetOf(database));
  const isRefused = faults.has("bad-condition") && name === "stock";
  const ready = { type: "Ready", status: isRefused ? "False" : "True", reason: isRefused ? "Unsupported" : "Serving" };
  await merge(`${DATABASES}/namespaces/${namespace}/databases/${name}/status`, { status: { conditions: [ready] } });
}

createServer((_, response) => response.writeHead(faults.has("unready") ? 503 : 200).end()).listen(8081);
if (faults.has("stuck")) await call("GET", "/version").then(() => sleep(1e6));
const writeSecret = (name, key) =>
  apply(`/api/v1/namespaces/db/secrets/${name}`, { apiVersion: "v1", kind: "Secret", data: { key: btoa(key) } });
if (faults.has("new-certificate")) await writeSecret("certificate", `made-at-${Date.now()}`);
if (faults.has("new-key")) await writeSecret("master-key", "made-anew-4567");
const done = new Set();
for (;;) {
  const { items = [] } = (await call("GET", `${DATABASES}/databases`)) ?? {};
  const fresh = items.filter(({ metadata }) => !done.has(metadata.uid) && done.add(metadata.uid));
  for (let start = 0; start < fresh.length; start += 4) await Promise.all(fresh.slice(start, start + 4).map(reconcile));
  await poll();
  const [first] = items;
  if (faults.has("busy") && first) {
    const { name, namespace } = first.metadata;
    await merge(`${DATABASES}/namespaces/${namespace}/databases/${name}`, {
      metadata: { annotations: { seen: String(Date.now()) } },
    });
  }
  await sleep(items.length > 100 ? 5000 : 1000);
}
