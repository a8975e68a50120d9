// An action pod needs no Ansible: any program that keeps a playbook bundle's contract will do.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { connect, type JsonObject, kinds, messageOf, numberAt, pause, stringAt } from "pawl/operator";

const UNSUPPORTED = 8;
const [action = "", , json = "{}"] = process.argv.slice(2);
const variables: unknown = JSON.parse(json);
const variable = (...path: string[]): string => stringAt(variables, ...path) ?? "";
const nameFor = (id: string): string => `signboard-${createHash("sha256").update(id).digest("hex").slice(0, 12)}`;

const cluster = await connect();
const pod = { namespace: process.env.POD_NAMESPACE, name: process.env.POD_NAME ?? "" };
const board = { namespace: variable("namespace"), name: nameFor(variable("_apb_service_instance_id")) };
const reader = { ...board, name: nameFor(variable("_apb_service_binding_id")) };

async function report(annotations: Record<string, string>): Promise<void> {
  await cluster.patch({ ...kinds.POD, ...pod }, { type: "merge", body: { metadata: { annotations } } });
}

async function handBack(credentials: JsonObject): Promise<void> {
  await cluster.create({ ...kinds.SECRET, metadata: pod, stringData: { fields: JSON.stringify(credentials) } });
}

async function provision(): Promise<void> {
  if (variable("text").trim() === "") throw new Error("A signboard needs some text.");
  const labels = { app: board.name };
  const server = {
    name: "web",
    image: "localhost/busybox:1",
    command: ["httpd", "-f", "-p", "8080", "-h", "/page"],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
    volumeMounts: [{ name: "page", mountPath: "/page" }],
  };
  const volumes = [{ name: "page", configMap: { name: board.name } }];
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers: [server], volumes } };
  await cluster.apply({ ...kinds.CONFIG_MAP, metadata: board, data: { "index.html": variable("text") } });
  await cluster.apply({ ...kinds.DEPLOYMENT, metadata: board, spec: { selector: { matchLabels: labels }, template } });
  const spec = { selector: labels, ports: [{ port: 8080 }] };
  const { object: service } = await cluster.apply({ ...kinds.SERVICE, metadata: board, spec });
  const uri = `http://${stringAt(service, "spec", "clusterIP")}:8080/`;
  await report({ apb_last_operation: "Waiting for the web server", apb_dashboard_url: uri });
  while (!numberAt(await cluster.get({ ...kinds.DEPLOYMENT, ...board }), "status", "readyReplicas")) await pause(500);
  // The broker keeps this ConfigMap's entries, and mounts them in each later action.
  await cluster.create({ ...kinds.CONFIG_MAP, metadata: pod, data: { since: new Date().toISOString() } });
  await handBack({ uri });
}

async function bind(): Promise<void> {
  await cluster.apply({ ...kinds.CONFIG_MAP, metadata: { ...reader, labels: { "reader-of": board.name } } });
  const since = readFileSync(`${process.env.BUNDLE_STATE_LOCATION}/since`, "utf8");
  await handBack({ uri: variable("_apb_provision_creds", "uri"), reader: reader.name, since });
}

async function unbind(): Promise<void> {
  await cluster.delete({ ...kinds.CONFIG_MAP, ...reader });
}

async function deprovision(): Promise<void> {
  for (const type of [kinds.SERVICE, kinds.DEPLOYMENT, kinds.CONFIG_MAP]) {
    while ((await cluster.delete({ ...type, ...board }, { propagation: "Foreground" })) === "pending") await pause(500);
  }
}

const act = new Map(Object.entries({ provision, bind, unbind, deprovision })).get(action);
try {
  if (act) await act();
  else process.exitCode = UNSUPPORTED;
} catch (error) {
  writeFileSync("/dev/termination-log", messageOf(error));
  process.exitCode = 1;
}
cluster.close();
