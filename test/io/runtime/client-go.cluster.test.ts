import { spawn } from "node:child_process";
import { expect, inject, onTestFinished, test } from "vitest";
import { kinds } from "../../../src/io/runtime/index.js";
import { ensureBinaries } from "../../../src/io/sandbox/binaries.js";
import { eventually, unique, useNamespace } from "../kube/fixtures.js";
import { start } from "./fixtures.js";

const place = useNamespace("client-go");
const { namespace } = place;

/** A real kube-controller-manager that does nothing but contend for the Lease. */
async function startRival(name: string, durationSeconds: number) {
  const binaries = await ensureBinaries(["kube-controller-manager"]);
  const child = spawn(binaries["kube-controller-manager"], [
    `--kubeconfig=${inject("kubeconfig")}`,
    "--controllers=-serviceaccount-token-controller",
    "--secure-port=0",
    `--leader-elect-resource-namespace=${namespace}`,
    `--leader-elect-resource-name=${name}`,
    `--leader-elect-lease-duration=${durationSeconds}s`,
    `--leader-elect-renew-deadline=${durationSeconds - 1}s`,
    "--leader-elect-retry-period=500ms",
    "--v=4",
  ]);
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const kill = () => void child.kill("SIGKILL");
  onTestFinished(kill);
  return { kill, log: () => log };
}

const recordOf = async (name: string) => ((await place.admin.get({ ...kinds.LEASE, namespace, name })) as any)?.spec;

/** Waits, by the holder's own stamps, until it has held the Lease for longer than a term. */
async function outlastsATerm(name: string) {
  const first = await recordOf(name);
  await eventually(async () => {
    const heldMs = Date.parse((await recordOf(name)).renewTime) - Date.parse(first.renewTime);
    expect(heldMs).toBeGreaterThan(first.leaseDurationSeconds * 1000 + 1000);
  });
  expect(await recordOf(name)).toMatchObject({ holderIdentity: first.holderIdentity, acquireTime: first.acquireTime });
}

test("client-go and the library each respect the other's Lease, and each takes it over", async () => {
  const name = unique("shared");
  const election = { durationSeconds: 6 };
  const first = await start(namespace, { name, election }, { identity: "first" });
  await eventually(() => expect(first.logged("Leading")).toHaveLength(1));
  const rival = await startRival(name, 6);
  await eventually(() => expect(rival.log()).toContain("lock is held by first and has not yet expired"));
  await outlastsATerm(name);

  await first.stop();
  await eventually(() => expect(rival.log()).toContain("successfully acquired lease"));
  const { holderIdentity: leader } = await recordOf(name);
  const second = await start(namespace, { name, election }, { identity: "second" });
  await eventually(() => expect(second.logged("Standing by")).toMatchObject([{ leader }]));
  await outlastsATerm(name);

  rival.kill();
  await eventually(() => expect(second.logged("Leading")).toHaveLength(1));
  expect(await recordOf(name)).toMatchObject({ holderIdentity: "second", leaseTransitions: 2 });
});
