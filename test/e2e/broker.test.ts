import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { expect, onTestFinished } from "vitest";
import { BINDING, BROKER, INSTANCE } from "../../src/apps/controllers/service-catalog/api.js";
import * as kinds from "../../src/core/k8s/kinds.js";
import { EXAMPLES } from "../apps/broker/services.js";
import { startPawl } from "../support/pawl.js";
import { PAWL_IMAGE } from "./support/images/recipes.js";
import { eventually, type Site, test } from "./support/site.js";

const POSTGRES_IMAGE = "localhost/postgres:15";

/** The broker in two pods, from its own manifests, with both example services; and the controller that orders from it. */
async function openShop(site: Site) {
  const [home, services] = [`${site.namespace}-broker`, site.write({})];
  for (const source of [EXAMPLES, join(EXAMPLES, "../playbooks")]) cpSync(source, services, { recursive: true });
  const definition = join(services, "postgresql/service.yaml");
  writeFileSync(definition, readFileSync(definition, "utf8").replace("image: postgres:15", `image: ${POSTGRES_IMAGE}`));
  const auth = join(site.write({}), "auth");
  writeFileSync(auth, "platform:secret\n");
  const env = { KUBECONFIG: site.kubeconfig };
  const pawl = (...args: string[]) => startPawl([...args, "-n", home], { env }).ended;
  const flags = [
    `--image=${PAWL_IMAGE}`,
    `--services=${services}`,
    `--auth-file=${auth}`,
    `--allow-namespace=${site.namespace}`,
  ];
  const { stdout } = await pawl("broker", "manifests", ...flags, "--settle=1s");
  const installed = await pawl(
    "apply",
    "broker",
    site.write({ "all.yaml": loadAll(stdout) as object[] }),
    "--settle=0",
  );
  expect(installed.status, installed.stdout + installed.stderr).toBe(0);
  // The controller runs outside the cluster's network.
  const forward = await site.forward(home, "service/pawl-broker", 80);
  const controller = startPawl(["controller", "run", "--serve=service-catalog", "-n", home], { env });
  onTestFinished(async () => {
    forward.stop();
    controller.child.kill("SIGKILL");
    await startPawl(["uninstall", "broker", "-n", home, "--timeout=3s"], { env }).ended;
  });
  const spec = { url: forward.url, authInfo: { basic: { secretRef: { namespace: home, name: "pawl-broker-auth" } } } };
  await eventually(() => site.cluster.apply({ ...BROKER, metadata: { name: site.namespace }, spec }));
  return home;
}

function order(site: Site, name: string, spec: object, ...bindings: [string, object?][]) {
  const objects = [
    { ...INSTANCE, metadata: { name }, spec },
    ...bindings.map(([binding, parameters]) => ({
      ...BINDING,
      metadata: { name: binding },
      spec: { instanceRef: { name }, parameters },
    })),
  ];
  return site.kubectl("apply", "-f", site.write({ "order.yaml": objects }));
}

async function entriesOf(site: Site, binding: string): Promise<Record<string, string>> {
  await site.kubectl("wait", "--for=condition=Ready", `servicebinding/${binding}`, "--timeout=240s");
  const { data } = await site.get(kinds.SECRET, binding);
  return Object.fromEntries(Object.entries<string>(data).map(([key, value]) => [key, atob(value)]));
}

async function incident(site: Site) {
  const hostPath = { path: `/var/lib/pawl-e2e/${site.namespace}/data`, type: "DirectoryOrCreate" };
  const volume = {
    storageClassName: site.namespace,
    accessModes: ["ReadWriteOnce"],
    capacity: { storage: "1Gi" },
    hostPath,
  };
  await site.cluster.create({ ...kinds.VOLUME, metadata: { name: site.namespace }, spec: volume });
  const spec = {
    clusterServiceClassExternalName: "postgresql",
    clusterServicePlanExternalName: "prod",
    parameters: { storage_class: site.namespace },
  };
  await order(site, "db", spec, ["one"], ["two"], ["reader", { read_only: true }]);
  const [one, two, reader] = await Promise.all(["one", "two", "reader"].map((name) => entriesOf(site, name)));
  const sql = async ({ uri }: any, statement: string) => {
    const { status, stdout, stderr } = await site.tryKubectl("exec", "client", "--", "psql", uri, "-qAtc", statement);
    return status === 0 ? stdout.trim() : stderr;
  };

  expect(await sql(one, "CREATE TABLE notes AS SELECT 'kept' AS text; SELECT session_user")).toBe(one!.username);
  expect(await sql(two, "INSERT INTO notes VALUES ('too'); SELECT session_user")).toBe(two!.username);
  expect(one!.username).not.toBe(two!.username);
  expect(await sql(reader, "DELETE FROM notes")).toContain("permission denied");
  const session = sql(one, "SELECT pg_sleep(200)");

  await site.kubectl("delete", "servicebinding", "one", "two", "--timeout=120s");

  for (const login of [one, two]) expect(await sql(login, "SELECT 1")).toContain("password authentication failed");
  expect(await session).toContain("terminating connection");
  expect(
    await sql(reader, "SELECT count(*), (SELECT count(*) FROM pg_roles WHERE rolname LIKE 'postgresql-%') FROM notes"),
  ).toBe("2|1");
  await site.kubectl("delete", "serviceinstance/db", "servicebinding/reader", "--timeout=180s");
}

async function playbook(site: Site) {
  const spec = { clusterServiceClassExternalName: "local-signboard-apb" };
  await order(site, "blank", { ...spec, parameters: { text: " " } });
  await order(site, "board", { ...spec, parameters: { text: 'It "works"; $(id)' } }, ["viewer"]);
  const { uri, reader, since } = await entriesOf(site, "viewer");

  expect(await site.kubectl("exec", "client", "--", "wget", "-qO-", uri!)).toBe('It "works"; $(id)');
  expect([Date.parse(since!) > 0, (await site.get(kinds.CONFIG_MAP, reader!)).kind]).toEqual([true, "ConfigMap"]);
  await site.kubectl("wait", "--for=condition=Failed", "serviceinstance/blank", "--timeout=120s");
  expect(JSON.stringify((await site.get(INSTANCE, "blank")).status.conditions)).toContain(
    "A signboard needs some text.",
  );
  await site.kubectl(
    "delete",
    "serviceinstance/board",
    "serviceinstance/blank",
    "servicebinding/viewer",
    "--timeout=240s",
  );
}

test("two bindings of PostgreSQL go in one command, and then the instance; so do an action pod's", async ({ site }) => {
  const container = { name: "client", image: POSTGRES_IMAGE, command: ["sleep", "3600"] };
  const client = { terminationGracePeriodSeconds: 0, automountServiceAccountToken: false, containers: [container] };
  await eventually(() =>
    site.cluster.create({ ...kinds.POD, metadata: { namespace: site.namespace, name: "client" }, spec: client }),
  );
  const home = await openShop(site);

  await Promise.all([incident(site), playbook(site)]);

  await site.kubectl("delete", "clusterservicebroker", site.namespace, "--timeout=60s");
  const left = await site.kubectl("get", "all,pvc,secrets,configmaps,rolebindings,leases,svcat", "-o", "name");
  expect(left.trim().split("\n")).toEqual(["pod/client", "configmap/kube-root-ca.crt"]);
  expect(await site.kubectl("get", "secrets", "-n", home, "-l", "pawl.dev/broker-kind", "-o", "name")).toBe("");
  expect(await site.kubectl("get", "namespaces", "-o", "name")).not.toContain("signboard");
});
