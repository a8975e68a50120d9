import { execFileSync } from "node:child_process";
import { CATALOG_SOURCE, CONFIG_MAP, CSV, NAMESPACE, OPERATOR_GROUP, SUBSCRIPTION } from "../../src/core/k8s/kinds.js";
import { type JsonObject, stringAt } from "../../src/core/primitives/json.js";
import { pause } from "../../src/io/http/abort.js";
import type { Cluster } from "../../src/io/kube/cluster.js";
import { connect } from "../../src/io/kube/connect.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { withController } from "../controller-process.js";
import { BARE_NODE, type Measurement, requestsDuring, runWithPeak } from "./measure.js";

const [NAMESPACES, PACKAGES] = [20, 10];
const MAX_IDLE_MEGABYTES = 220;
const CALM_DOWN_MS = 20_000;
const IDLE_MS = 30_000;
/** Long enough for a blocked plan to be checked again. */
const BLOCKED_MS = 75_000;
const WAIT_LIMIT_MS = 900_000;

/** A second version changes its selector, which blocks the upgrade. */
function csvOf(name: string, major: number): JsonObject {
  const labels = { app: name, major: String(major) };
  const pod = { serviceAccountName: name, containers: [{ name, image: `registry.example/${name}:${major}.0.0` }] };
  const deployments = [
    { name, spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } } },
  ];
  const permissions = [{ serviceAccountName: name, rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }];
  return {
    ...CSV,
    metadata: { name: `${name}.v${major}.0.0` },
    spec: {
      version: `${major}.0.0`,
      replaces: major > 1 ? `${name}.v1.0.0` : undefined,
      installModes: [{ type: "OwnNamespace", supported: true }],
      install: { strategy: "deployment", spec: { deployments, permissions } },
    },
  };
}

const NAMES = Array.from({ length: PACKAGES }, (_, index) => `kiln-${index}`);

async function publish(cluster: Cluster): Promise<void> {
  const channelsOf = (name: string): JsonObject[] =>
    [1, 2].map((major) => ({ name: `v${major}`, currentCSV: `${name}.v${major}.0.0` }));
  const data = {
    customResourceDefinitions: "[]",
    clusterServiceVersions: JSON.stringify(NAMES.flatMap((name) => [csvOf(name, 1), csvOf(name, 2)])),
    packages: JSON.stringify(
      NAMES.map((name) => ({ packageName: name, defaultChannel: "v1", channels: channelsOf(name) })),
    ),
  };
  await cluster.create({ ...NAMESPACE, metadata: { name: "olm" } });
  const metadata = { namespace: "olm", name: "hub" };
  await cluster.create({ ...CONFIG_MAP, metadata, data });
  await cluster.create({ ...CATALOG_SOURCE, metadata, spec: { sourceType: "configmap", configMap: "hub" } });
  for (let index = 0; index < NAMESPACES; index++) {
    const namespace = `tenant-${index}`;
    await cluster.create({ ...NAMESPACE, metadata: { name: namespace } });
    await cluster.create({
      ...OPERATOR_GROUP,
      metadata: { namespace, name: "own" },
      spec: { targetNamespaces: [namespace] },
    });
  }
}

function subscribe(cluster: Cluster, tenant: number, name: string, channel = "v1"): Promise<unknown> {
  const spec = { name, channel, source: "hub", sourceNamespace: "olm" };
  return cluster.apply({ ...SUBSCRIPTION, metadata: { namespace: `tenant-${tenant}`, name }, spec });
}

/** Follows a watch, which the counts of requests leave out. */
async function untilSubscriptions(cluster: Cluster, count: number, state: string): Promise<void> {
  const there = new Set<string | undefined>();
  for await (const event of cluster.watch(SUBSCRIPTION, { signal: AbortSignal.timeout(WAIT_LIMIT_MS) })) {
    for (const object of event.type === "listed" ? event.objects : [event.object]) {
      if (stringAt(object, "status", "state") === state) there.add(object.metadata.uid);
    }
    if (there.size >= count) return;
  }
  throw new Error(`only ${there.size} of ${count} Subscriptions reached ${state}`);
}

function megabytesOf(pid: number | undefined): number {
  return (Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" })) * 1024) / 1e6;
}

/** One operator, idle and then blocked; then 200 Subscriptions at once, and idle again. */
export async function controllerLoad(): Promise<Measurement> {
  const { megabytes: floor } = await runWithPeak(BARE_NODE);
  const sandbox = await startSandbox({ audit: true });
  const { kubeconfig, auditLog = "" } = sandbox;
  const cluster = await connect({ kubeconfig });
  const measure = async ({ pid }: { pid?: number }): Promise<Measurement> => {
    const idle = async (): Promise<{ requests: number; megabytes: number; text: string }> => {
      await pause(CALM_DOWN_MS);
      const [requests, megabytes] = [await requestsDuring(auditLog, () => pause(IDLE_MS)), megabytesOf(pid)];
      return {
        requests,
        megabytes,
        text: `${megabytes.toFixed(0)} MB (${(megabytes / floor).toFixed(1)} times node -e '') and ${requests} other requests in ${IDLE_MS / 1000} s`,
      };
    };
    await publish(cluster);
    await subscribe(cluster, 0, "kiln-0");
    await untilSubscriptions(cluster, 1, "AtLatestKnown");
    const alone = await idle();
    await subscribe(cluster, 0, "kiln-0", "v2");
    await untilSubscriptions(cluster, 1, "UpgradeFailed");
    const blockedRate = (await requestsDuring(auditLog, () => pause(BLOCKED_MS))) / (BLOCKED_MS / 1000);
    const [start, all] = [performance.now(), NAMESPACES * PACKAGES];
    const requests = await requestsDuring(auditLog, async () => {
      for (let tenant = 0; tenant < NAMESPACES; tenant++)
        await Promise.all(NAMES.map((name) => subscribe(cluster, tenant, name)));
      await untilSubscriptions(cluster, all, "AtLatestKnown");
    });
    const seconds = (performance.now() - start) / 1000;
    const crowded = await idle();
    return {
      summary: [
        `idle with one operator: ${alone.text}; the target is ${MAX_IDLE_MEGABYTES} MB and none`,
        `blocked: ${blockedRate.toFixed(2)} other requests a second; the target is under 1`,
        `${all} Subscriptions converge in ${seconds.toFixed(0)} s, with ${(requests / all).toFixed(0)} requests each`,
        `idle with those: ${crowded.text}`,
      ].join("\n  "),
      meetsTarget:
        Math.max(alone.megabytes, crowded.megabytes) < MAX_IDLE_MEGABYTES &&
        alone.requests + crowded.requests === 0 &&
        blockedRate < 1,
    };
  };
  try {
    return await withController(cluster, kubeconfig, measure);
  } finally {
    cluster.close();
    await sandbox.stop();
  }
}
