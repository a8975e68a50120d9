import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CRD, DEPLOYMENT } from "../../src/core/k8s/kinds.js";
import { expectSafeTeardown, Olm, potterIn } from "../apps/controllers/olm.js";
import { runPawl } from "../support/pawl.js";

/** The oldest version that the README claims. */
const OLDEST = "1.25";

const folder = mkdtempSync(join(tmpdir(), "pawl-oldest-"));
const sandbox = (...args: string[]) => runPawl(["sandbox", ...args, "--dir", join(folder, "sandbox")]);
let olm: Olm;

beforeAll(async () => {
  const { status, stdout, stderr } = await sandbox("up", "--kube-version", OLDEST);
  expect(status, stderr).toBe(0);
  olm = await Olm.start(stdout.trim());
});
afterAll(async () => {
  await olm?.stop();
  await sandbox("down");
  rmSync(folder, { recursive: true });
});

test.concurrent("the sandbox runs the version that was asked for, and passes for no other", async () => {
  const kubeVersion = await olm.cluster.version();
  expect(kubeVersion.startsWith(`${OLDEST}.`), kubeVersion).toBe(true);
  expect(JSON.parse((await sandbox("status", "-o", "json")).stdout)).toMatchObject({ kubeVersion });
  expect(await sandbox("up", "--kube-version", `v${kubeVersion}`)).toMatchObject({ status: 0 });
  expect(await sandbox("up", "--kube-version", "1.34")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(`runs Kubernetes ${kubeVersion}, and not 1.34`),
  });
  expect(await sandbox("up", "--kube-version", "latest")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("not a Kubernetes release"),
  });
});

test.concurrent("the demo is installed, upgraded, rolled back and uninstalled", async () => {
  const deployment = (): Promise<any> => olm.cluster.get({ ...DEPLOYMENT, namespace: "default", name: "beekeeper" });
  const imageAfter = async (...args: string[]) => {
    const { status, stdout, stderr } = await runPawl([...args, "-n", "default"], { KUBECONFIG: olm.kubeconfig });
    expect(status, stdout + stderr).toBe(0);
    return (await deployment())?.spec.template.spec.containers[0].image;
  };
  const apply = (version: string) =>
    imageAfter("apply", "beekeeper", join(import.meta.dirname, `../../examples/demo/${version}.yaml`), "--settle=0");

  expect(await apply("1.0.0")).toMatch(/1\.0\.0$/);
  expect(await apply("1.1.1")).toMatch(/1\.1\.1$/);
  expect(await imageAfter("rollback", "beekeeper", "--settle=0")).toMatch(/1\.0\.0$/);
  expect(await imageAfter("uninstall", "beekeeper")).toBeUndefined();
  for await (const crd of olm.cluster.list(CRD)) expect(crd.metadata.name).not.toContain("hives");
});

test.concurrent("with no admission policies, a second owner holds the garbage collector off", async () => {
  olm.run();
  await olm.served();
  const tenant = await olm.tenant("potter");
  await tenant.offer([potterIn(tenant.namespace)]);
  await tenant.subscribe();
  await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
  await tenant.isOwnedBy("ClusterServiceVersion kiln.v1.0.0", "Namespace potter");
  await expectSafeTeardown(tenant, "foreground");
});
