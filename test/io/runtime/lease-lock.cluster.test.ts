import { expect, onTestFinished, test, vi } from "vitest";
import { LEASE } from "../../../src/core/k8s/kinds.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import {
  acquireLease,
  LeaseLostError,
  type LeaseOptions,
  liveHolder,
  processIdentity,
} from "../../../src/io/runtime/lease-lock.js";
import type { Fault } from "../../support/fault-proxy.js";
import { eventually, failureOf, openProxied, unique, useNamespace } from "../kube/fixtures.js";

const place = useNamespace("lease");

function aLease() {
  const name = { namespace: place.namespace, name: unique("lock") };
  const ref = { ...LEASE, ...name };
  return {
    ref,
    read: (): Promise<any> => place.admin.get(ref),
    holder: () => liveHolder(place.admin, name),
    edit: (body: any) => place.admin.patch(ref, { type: "merge", body }),
    take: async (identity: string, options: Partial<LeaseOptions> = {}, cluster: Cluster = place.admin) => {
      const held = await acquireLease(cluster, { ...name, identity, ...options });
      onTestFinished(() => held.release());
      return held;
    },
  };
}

const lossOf = ({ lost }: { lost: AbortSignal }) =>
  eventually(() => {
    expect(lost.reason).toBeInstanceOf(LeaseLostError);
    return lost.reason.message;
  });

test("of contenders, one holds at a time and each gets its turn", async () => {
  const { take, read, holder } = aLease();
  const inside = new Set<string>();
  const contend = async (identity: string) => {
    const held = await take(identity);
    inside.add(identity);
    expect(await holder()).toBe(identity);
    expect([...inside]).toEqual([identity]);
    inside.delete(identity);
    await held.release();
  };
  await Promise.all([1, 2, 3, 4].map(() => contend(processIdentity())));
  expect((await read()).spec.leaseTransitions).toBe(3);
});

test("a holder that renews keeps it beyond its term, and the one who waits is told once and can give up", async () => {
  const { take, read } = aLease();
  const held = await take("ann", { durationSeconds: 3 });
  const [patience, told] = [new AbortController(), [] as string[]];
  const waiting = failureOf(take("bob", { signal: patience.signal, onWait: (holder) => told.push(holder) }));
  await eventually(async () => {
    const { renewTime, acquireTime } = (await read()).spec;
    expect(Date.parse(renewTime) - Date.parse(acquireTime)).toBeGreaterThan(4000);
  });
  patience.abort(new Error("enough"));
  expect((await waiting).message).toBe("enough");
  expect(told).toEqual(["ann"]);
  held.assertHeld();
});

test("a release frees it at once, and may remove it", async () => {
  const { take, read, holder } = aLease();
  const held = await take("ann", { labels: { team: "a" } });
  // With the half second between looks, this term keeps the promise of 15 s.
  expect(await read()).toMatchObject({ metadata: { labels: { team: "a" } }, spec: { leaseDurationSeconds: 12 } });
  await held.release();
  expect(await holder()).toBeUndefined();
  expect(() => held.assertHeld()).toThrow(/it was released/);
  expect(held.lost.aborted).toBe(false);

  const onWait = vi.fn();
  await (await take("bob", { onWait })).release({ remove: true });
  expect(onWait).not.toHaveBeenCalled();
  expect(await read()).toBeUndefined();
});

test.for<[string, () => Fault | Promise<Fault>]>([
  ["is refused", () => ({ status: 403 })],
  ["hears nothing", () => new Promise(() => {})],
])("a holder that %s stops before another takes over", async ([, fault]) => {
  const { take, holder } = aLease();
  const { cluster, proxy } = await openProxied();
  const held = await take("ann", { durationSeconds: 2 }, cluster);
  proxy.intercept = fault;
  await take("bob");
  expect(held.lost.reason.message).toMatch(/could not be renewed/);
  expect(() => held.assertHeld()).toThrow(LeaseLostError);

  proxy.intercept = undefined;
  await held.release({ remove: true });
  expect(await holder()).toBe("bob");
});

test.for(["2001", "2101"])(
  "a dead holder's Lease expires by the server's clock, though its own said %s",
  async (year) => {
    const { ref, take, holder } = aLease();
    const spec = { holderIdentity: "dead", leaseDurationSeconds: 1, renewTime: `${year}-01-01T00:00:00.000000Z` };
    const { metadata } = await place.admin.create({
      ...LEASE,
      metadata: { name: ref.name, namespace: ref.namespace },
      spec,
    });
    await eventually(async () => expect(await holder()).toBeUndefined());
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(metadata.creationTimestamp!) + 1000);
    const onWait = vi.fn();
    await take("bob", { onWait });
    expect(onWait).not.toHaveBeenCalled();
  },
);

test("without the server's record of writes, a Lease that stands still for its term is taken", async () => {
  const { ref, take, edit, holder } = aLease();
  const spec = { holderIdentity: "dead", leaseDurationSeconds: 1 };
  await place.admin.create({ ...LEASE, metadata: { name: ref.name, namespace: ref.namespace }, spec });
  await edit({ metadata: { managedFields: [{}] } });
  const onWait = vi.fn();
  await take("bob", { onWait });
  expect(onWait).toHaveBeenCalledExactlyOnceWith("dead");
  expect(await holder()).toBe("bob");
});

test("a holder learns that it was replaced", async () => {
  const { take, edit, holder } = aLease();
  const held = await take("ann", { durationSeconds: 4 });
  await edit({ spec: { holderIdentity: "bob", leaseDurationSeconds: 60 } });
  expect(await lossOf(held)).toMatch(/bob holds it now/);
  await held.release();
  expect(await holder()).toBe("bob");
});

test("a holder learns that the Lease was deleted, and does not bring it back", async () => {
  const { ref, take, read } = aLease();
  const held = await take("ann", { durationSeconds: 4 });
  await place.admin.delete(ref);
  expect(await lossOf(held)).toMatch(/it was deleted/);
  await held.release();
  expect(await read()).toBeUndefined();
});

test("lost answers cost neither the taking nor the holding", async () => {
  const { take, holder } = aLease();
  const unlucky = new Set(["POST", "PUT"]);
  const { cluster, proxy } = await openProxied(({ method }) => (unlucky.delete(method) ? "drop-answer" : "pass"));
  const held = await take("ann", { durationSeconds: 4 }, cluster);
  const writes = () => proxy.requests.filter(({ method }) => method === "PUT").map(({ status }) => status);
  await eventually(() => expect(writes().slice(0, 3)).toEqual([200, 409, 200]));

  const before = writes().length;
  unlucky.add("PUT");
  await eventually(() => expect(writes().slice(before).join()).toContain("409,200"));
  held.assertHeld();
  expect(await holder()).toBe("ann");
});

test("an interrupted taking leaves it free, even if its write had landed", async () => {
  const { take, read } = aLease();
  const interrupt = new AbortController();
  const { cluster, proxy } = await openProxied(({ method }) => {
    if (method !== "POST") return "pass";
    if (proxy.requests.some(({ status }) => status === 201)) interrupt.abort(new Error("interrupted"));
    return "drop-answer";
  });
  await expect(take("ann", { signal: interrupt.signal }, cluster)).rejects.toThrow("interrupted");
  expect((await read()).spec.holderIdentity).toBe("");
});

test("a holder whose machine slept notices before any timer fires", async () => {
  const held = await aLease().take("ann");
  vi.setSystemTime(Date.now() + 11_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(() => held.assertHeld()).toThrow(LeaseLostError);
  expect(held.lost.aborted).toBe(true);
});

test("a Lease cannot be taken in an absent namespace", async () => {
  await expect(aLease().take("ann", { namespace: unique("absent") })).rejects.toMatchObject({ status: 404 });
});
