import { loadAll } from "js-yaml";
import { expect, onTestFinished } from "vitest";
import { CLUSTER_VERSION, CONFIG_MAP, DEPLOYMENT, LEASE, POD } from "../../src/core/k8s/kinds.js";
import { versionStatusOf } from "../../src/core/release/cluster-version.js";
import { Informer } from "../../src/io/runtime/informer.js";
import { claimFor, Signer } from "../apps/controllers/signer.js";
import { folderOf } from "../inputs/sources/fixtures.js";
import { INCLUDED, payloadFiles, settings } from "../inputs/sources/payload/fixtures.js";
import { TestRegistry } from "../support/registry.js";
import { PAWL_IMAGE } from "./support/images/recipes.js";
import { eventually, test } from "./support/site.js";

/** No registry is within a pod's reach, so a second container serves the payload from a ConfigMap. */
const SERVER = `require("http").createServer(({ url }, response) => require("fs").readFile("/store/" + url.split(":").pop(), (error, bytes) =>
  response.writeHead(error ? 404 : 200, { "content-type": "application/vnd.oci.image.manifest.v1+json" }).end(bytes))).listen(5000, "127.0.0.1");
process.on("SIGTERM", () => process.exit());`;

test("a payload replaces the controller that applies it, and the count goes on", async ({ site }) => {
  const { namespace, cluster } = site;
  const { stdout } = await site.pawl(
    "controller",
    "manifests",
    "--serve=cluster-version",
    "--image",
    PAWL_IMAGE,
    "--settle=2s",
  );
  const filesOf = (version: string) => {
    const controller: any[] = loadAll(stdout).filter(({ kind }: any) => kind !== "Namespace");
    for (const { metadata } of controller) metadata.annotations = INCLUDED;
    const pod = controller.find(({ kind }) => kind === DEPLOYMENT.kind).spec.template.spec;
    pod.containers[0].env.push({ name: "VERSION", value: version });
    pod.containers.push({
      name: "registry",
      image: PAWL_IMAGE,
      command: ["node", "-e", SERVER],
      volumeMounts: [{ name: "store", mountPath: "/store" }],
    });
    pod.volumes.push({ name: "store", configMap: { name: "store" } });
    const parts = (stem: string) =>
      Array.from({ length: 10 }, (_, index) => settings(`${namespace}/${stem}-${index}`, version));
    return payloadFiles(version, {
      "0000_00_pawl_00.yaml": controller,
      "0000_00_early_00.yaml": parts("early"),
      "0000_50_late_00.yaml": parts("late"),
    });
  };

  const [registry, signer] = await Promise.all([TestRegistry.start(), Signer.make()]);
  const { digest } = await registry.push("os:2", { layers: [filesOf("1.1.0")] });
  await registry.stop();
  const stored = [...registry.blobs, [digest, Buffer.from(registry.manifests.get("os/2")!.body)] as const];
  const encoded = (bytes: Uint8Array) => Buffer.from(bytes).toString("base64");
  const put = (name: string, fields: object, labels = {}) =>
    cluster.create({ ...CONFIG_MAP, metadata: { namespace, name, labels }, ...fields });
  await put("store", {
    binaryData: Object.fromEntries(stored.map(([name, bytes]) => [name.split(":")[1], encoded(bytes)])),
  });
  await put("release-verification", { data: { "verifier-public-key-test": signer.publicKey } });
  const signature = { [digest.replace(":", "-")]: encoded(await signer.sign(claimFor(digest))) };
  await put("signatures", { binaryData: signature }, { "release.openshift.io/verification-signatures": "" });

  const installed = await site.pawl("apply", "cluster-version", folderOf(filesOf("1.0.0")), "--settle=2s");
  expect(installed, installed.stderr).toMatchObject({ status: 0 });
  const first = (await site.list(POD)).map(({ metadata }) => metadata.name);
  const [counts, end] = [[] as number[], new AbortController()];
  onTestFinished(() => end.abort());
  const watcher = new Informer(cluster, CLUSTER_VERSION);
  watcher.subscribe(({ after }) => {
    const { history, progress } = after ? versionStatusOf(after) : { history: [], progress: undefined };
    if (history[0]?.version === "1.1.0" && progress) counts.push(progress.done);
  });
  void watcher.run(end.signal);
  const spec = { desiredUpdate: { image: `127.0.0.1:5000/os@${digest}` } };
  await eventually(() => cluster.create({ ...CLUSTER_VERSION, metadata: { name: "version" }, spec }));

  const waited = await site.pawl("wait", "--cluster-version", "--timeout=4m");
  const { history, progress } = versionStatusOf((await cluster.get({ ...CLUSTER_VERSION, name: "version" }))!);
  await cluster.delete({ ...CLUSTER_VERSION, name: "version" });
  expect(waited, waited.stderr).toMatchObject({ status: 0 });
  expect(history).toMatchObject([
    { version: "1.1.0", state: "Completed", verified: true },
    { version: "1.0.0", state: "Completed" },
  ]);
  expect(progress).toMatchObject({ revision: 2, percent: 100 });
  expect(counts).toEqual(counts.toSorted((a, b) => a - b));
  expect(new Set(counts).size).toBeGreaterThan(1);
  const { holderIdentity } = (await site.get(LEASE, "pawl-controller")).spec;
  expect(first.filter((name) => holderIdentity.startsWith(name))).toEqual([]);
});
