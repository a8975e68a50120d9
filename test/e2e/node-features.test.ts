import { expect } from "vitest";
import { DAEMON_SET, POD } from "../../src/core/k8s/kinds.js";
import { BUSYBOX_IMAGE } from "./support/images/recipes.js";
import { nodeFeatures } from "./support/node-features.js";
import { eventually, type Site, test } from "./support/site.js";

/** A shell on the node, with one of its folders at /host. */
async function shellOn(site: Site, nodeName: string, path: string) {
  const container = {
    name: "shell",
    image: BUSYBOX_IMAGE,
    command: ["sleep", "inf"],
    volumeMounts: [{ name: "host", mountPath: "/host" }],
  };
  const volumes = [{ name: "host", hostPath: { path, type: "DirectoryOrCreate" } }];
  const spec = { nodeName, containers: [container], volumes, terminationGracePeriodSeconds: 1 };
  await site.cluster.create({ ...POD, metadata: { namespace: site.namespace, name: "shell" }, spec });
  return (script: string) => eventually(() => site.kubectl("exec", "shell", "--", "sh", "-c", script));
}

test("from its bundles, it labels nodes until the feature or the resource goes", async ({ site }) => {
  const features = nodeFeatures(site);
  const install = async (version: "1.0.0" | "2.0.0") =>
    expect(await site.pawl("apply", "features", features.source(version, { as: "bundle" }))).toMatchObject({
      status: 0,
    });
  await install("1.0.0");
  await features.discover();
  await site.kubectl("wait", "--for=condition=Ready", "--timeout=120s", `featurediscoveries.${site.group}/default`);

  const node = (await site.list(POD, "app=default-worker"))[0].spec.nodeName;
  const localDirectory = `/var/lib/pawl-e2e/${site.namespace}/features.d`;
  const shell = await shellOn(site, node, localDirectory);
  const labels = () => features.labelsOf(node);
  const [major, minor] = (await shell("uname -r")).split(/\D/);
  const found = await labels();
  const from = (source: string) => Object.keys(found).filter((name) => name.startsWith(source));
  expect(found).toMatchObject({ "kernel-major": major, "kernel-minor": minor });
  expect((await shell("cat /proc/cpuinfo")).split(/\s/)).toEqual(
    expect.arrayContaining(from("cpu-").map((name) => name.slice(4))),
  );
  expect(from("cpu-")).not.toEqual([]);
  const vendors = (await shell("cat /sys/bus/pci/devices/*/vendor || true")).match(/(?<=0x)\w+/g);
  expect(new Set(from("pci-").map((name) => name.slice(-4)))).toEqual(new Set(vendors));

  await install("2.0.0");
  expect(await labels()).toEqual(found);
  await features.discover({ sources: ["kernel"], localDirectory });
  const kernel = { "kernel-major": major, "kernel-minor": minor };
  await shell("echo rack=7 >/host/site");
  await eventually(async () => expect(await labels()).toEqual({ ...kernel, "local-rack": "7" }));
  await shell("rm /host/site");
  await eventually(async () => expect(await labels()).toEqual(kernel));

  await site.kubectl("delete", `featurediscoveries.${site.group}/default`);
  expect(await labels()).toEqual({});
  await eventually(async () => expect(await site.list(DAEMON_SET)).toEqual([]));
});
