import { expect, onTestFinished, test } from "vitest";
import { type Cluster, Informer, kinds, refOf } from "../../../src/io/runtime/index.js";
import { eventually, openProxied, unique, useNamespace } from "../kube/fixtures.js";

const place = useNamespace("informer");

function follow(cluster: Cluster, namespaces = [place.namespace]) {
  const labels = { set: unique("set") };
  const [changes, errors]: [string[], unknown[]] = [[], []];
  const selection = { ...kinds.CONFIG_MAP, labelSelector: `set=${labels.set}` };
  const informer = new Informer(cluster, selection, { namespaces, onError: (error) => errors.push(error) });
  informer.subscribe(({ before, after }: any) => changes.push(`${before?.data.v ?? ""}>${after?.data.v ?? ""}`));
  const stopping = new AbortController();
  const running = informer.run(stopping.signal);
  const stop = () => {
    stopping.abort();
    return running;
  };
  onTestFinished(stop);
  const put = async (name: string, v: string) =>
    (await place.admin.apply(place.configMap(`${labels.set}-${name}`, { v }, labels))).object;
  return { informer, changes, errors, put, stop };
}

test("follows its selection, tells a late listener what it knows, and outlasts a listener that throws", async () => {
  const { informer, changes, errors, put, stop } = follow(place.admin, [place.namespace, "default"]);
  expect(await informer.list()).toEqual([]);
  informer.subscribe(() => expect.unreachable());
  const first = await put("a", "1");
  await put("a", "2");
  await place.admin.delete(refOf(first));
  const kept = await put("b", "3");
  await eventually(() => expect(changes).toEqual([">1", "1>2", "2>", ">3"]));
  expect(errors).toHaveLength(4);
  expect(await informer.get(kept.metadata)).toEqual(kept);
  const heard: unknown[] = [];
  informer.subscribe((change) => heard.push(change));
  expect(heard).toEqual([{ after: kept }]);
  await stop();
  await expect(informer.list()).rejects.toThrow("has stopped");
});

test("refuses reads while it is forbidden, and then reports exactly what it missed", async () => {
  const { proxy, cluster } = await openProxied();
  const { informer, changes, put } = follow(cluster);
  const [, gone, reborn] = [await put("same", "s"), await put("gone", "g"), await put("reborn", "r1")];
  await put("changed", "c1");
  await eventually(() => expect([changes.length, proxy.openWatches()]).toEqual([4, 1]));
  changes.length = 0;

  proxy.intercept = () => ({ status: 403 });
  proxy.cutWatches();
  await eventually(() => expect(informer.list()).rejects.toThrow("injected 403"));
  for (const object of [gone, reborn]) await place.admin.delete(refOf(object));
  await put("reborn", "r2");
  await put("changed", "c2");
  proxy.intercept = undefined;
  await eventually(async () => expect(await informer.list()).toHaveLength(3));
  expect(changes.toSorted()).toEqual([">r2", "c1>c2", "g>", "r1>"]);
});
