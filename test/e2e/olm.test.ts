import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load, loadAll } from "js-yaml";
import { expect, onTestFinished } from "vitest";
import { CATALOG_SOURCE, CONFIG_MAP, CSV, LEASE, OPERATOR_GROUP, POD, SUBSCRIPTION } from "../../src/core/k8s/kinds.js";
import type { TypeRef } from "../../src/core/k8s/object.js";
import { startPawl } from "../support/pawl.js";
import { PAWL_IMAGE } from "./support/images/recipes.js";
import { nodeFeatures } from "./support/node-features.js";
import { startRegistry } from "./support/registry.js";
import { eventually, type Site, test } from "./support/site.js";

// A controller serves the whole cluster, so these tests run one after the other.

const PACKAGE = "node-features";
const CSV_FILE = `manifests/${PACKAGE}.clusterserviceversion.yaml`;
const named = (version: string) => `${PACKAGE}.v${version}`;

function put(site: Site, type: TypeRef, name: string, fields: object) {
  return eventually(() =>
    site.cluster.apply({ ...type, metadata: { namespace: site.namespace, name }, ...fields }, { force: true }),
  );
}

async function subscribe(site: Site, channel: string) {
  await put(site, OPERATOR_GROUP, "group", { spec: { targetNamespaces: [site.namespace] } });
  await put(site, SUBSCRIPTION, PACKAGE, {
    spec: { name: PACKAGE, channel, source: "hub", sourceNamespace: site.namespace },
  });
}

function runs(site: Site, ...versions: string[]) {
  return eventually(async () => {
    const phases = (await site.list(CSV)).map(({ metadata, status }) => `${metadata.name} ${status?.phase}`);
    expect(phases).toEqual(versions.map((version) => `${named(version)} Succeeded`));
  }, 180);
}

async function unsubscribe(site: Site) {
  await site.kubectl("delete", "subscriptions,clusterserviceversions", "--all", "--wait=false");
  await runs(site);
}

test("a Subscription gets past a leader for life by itself, and keeps its resource through two channel switches", async ({
  site,
}) => {
  const [features, registry] = [nodeFeatures(site), await startRegistry()];
  const env = { KUBECONFIG: site.kubeconfig, PAWL_CACHE_DIR: registry.cache };
  const controller = startPawl(["controller", "run", "--serve=olm", "--settle=2s", "-n", site.namespace], { env });
  onTestFinished(() => void controller.child.kill("SIGKILL"));
  const documents: object[] = [{ schema: "olm.package", name: PACKAGE, defaultChannel: "4.5" }];
  const publish = async (version: string, code: "1.0.0" | "2.0.0") => {
    const folder = features.variant(code, { as: "bundle", revision: version });
    const csv: any = load(readFileSync(join(folder, CSV_FILE), "utf8"));
    [csv.metadata.name, csv.spec.version] = [named(version), version];
    writeFileSync(join(folder, CSV_FILE), JSON.stringify(csv));
    const image = await registry.push(`bundle:${version}`, folder, {
      "operators.operatorframework.io.bundle.mediatype.v1": "registry+v1",
    });
    documents.push({
      schema: "olm.bundle",
      package: PACKAGE,
      name: named(version),
      image,
      properties: [{ type: "olm.package", value: { packageName: PACKAGE, version } }],
    });
  };
  const pushCatalog = (channels: Record<string, object[]>) => {
    const listed = Object.entries(channels).map(([name, entries]) => ({
      schema: "olm.channel",
      package: PACKAGE,
      name,
      entries,
    }));
    const folder = site.write({ "configs/catalog.yaml": [...documents, ...listed] });
    return registry.push("catalog:latest", folder, { "operators.operatorframework.io.index.configs.v1": "/configs" });
  };
  await publish("4.5.0", "1.0.0");
  const image = await pushCatalog({ "4.5": [{ name: named("4.5.0") }] });
  await put(site, CATALOG_SOURCE, "hub", {
    spec: { sourceType: "grpc", image, updateStrategy: { registryPoll: { interval: "2s" } } },
  });
  await subscribe(site, "4.5");
  await runs(site, "4.5.0");
  const { object: resource } = await features.discover({ sources: ["kernel"] });
  await features.working({ version: "1.0.0" });

  for (const version of ["4.5.1", "4.6.0", "4.7.0"]) await publish(version, "2.0.0");
  await pushCatalog({
    "4.5": [{ name: named("4.5.0") }, { name: named("4.5.1"), replaces: named("4.5.0") }],
    "4.6": [{ name: named("4.6.0"), skipRange: ">=4.5.0 <4.6.0" }],
    "4.7": [{ name: named("4.7.0"), skipRange: ">=4.6.0 <4.7.0" }],
  });
  await runs(site, "4.5.1");
  await features.working({ version: "2.0.0" });
  for (const channel of ["4.6", "4.7"]) {
    await subscribe(site, channel);
    await runs(site, `${channel}.0`);
  }

  expect([(await features.stints()).length, await features.overlaps()]).toEqual([4, []]);
  await unsubscribe(site);
  expect(await features.resource()).toMatchObject({
    metadata: { uid: resource.metadata.uid },
    spec: { sources: ["kernel"] },
  });
  controller.child.kill("SIGTERM");
  const { status, stderr } = await controller.ended;
  expect([status, stderr.match(/Handing over/g)?.length]).toEqual([0, 3]);
});

test("its own manifests run it in two pods, and the standby takes over", async ({ site }) => {
  const { stdout } = await site.pawl("controller", "manifests", "--image", PAWL_IMAGE, "--settle=2s");
  const installed = await site.pawl(
    "apply",
    "pawl",
    site.write({ "all.yaml": loadAll(stdout) as object[] }),
    "--settle=2s",
  );
  expect(installed, installed.stderr).toMatchObject({ status: 0 });
  const holder = async (): Promise<string> => (await site.get(LEASE, "pawl-controller")).spec.holderIdentity;
  const pods = (await site.list(POD)).map(({ metadata }) => metadata.name);
  const first = await holder();
  await site.kubectl(
    "delete",
    "pod",
    pods.find((name) => first.startsWith(name)),
  );

  const features = nodeFeatures(site);
  const folder = features.variant("1.0.0", { as: "bundle", lock: "lease" });
  const read = (...files: string[]) =>
    JSON.stringify(files.map((file) => load(readFileSync(join(folder, file), "utf8"))));
  const data = {
    clusterServiceVersions: read(CSV_FILE),
    customResourceDefinitions: read(
      ...["featurediscoveries", "featurereports"].map((plural) => `manifests/${plural}.${site.group}.yaml`),
    ),
    packages: JSON.stringify([{ packageName: PACKAGE, channels: [{ name: "stable", currentCSV: named("1.0.0") }] }]),
  };
  await put(site, CONFIG_MAP, "hub", { data });
  await put(site, CATALOG_SOURCE, "hub", { spec: { sourceType: "configmap", configMap: "hub" } });
  await subscribe(site, "stable");

  await runs(site, "1.0.0");
  await features.working();
  expect([pods.length, await holder()]).toEqual([2, expect.not.stringMatching(first)]);
  await unsubscribe(site);
});
