import { expect, onTestFinished, test } from "vitest";
import { CONFIG_MAP, CRD } from "../../../src/core/k8s/kinds.js";
import { groupOf, refOf } from "../../../src/core/k8s/object.js";
import { UnknownKindError } from "../../../src/io/kube/api-error.js";
import type { Cluster, Collection, ListOptions } from "../../../src/io/kube/cluster.js";
import type { Fault, FaultProxy } from "../../support/fault-proxy.js";
import { collect, eventually, failureOf, openProxied, serveKind, unique, useNamespace } from "./fixtures.js";

const place = useNamespace("kube-watch");
const { namespace, configMap } = place;

/** Watches in the background, and writes each event as a line. */
function follow(cluster: Cluster, collection: Collection, options: ListOptions = {}) {
  const stop = new AbortController();
  const lines: string[] = [];
  const ended = (async () => {
    for await (const event of cluster.watch(collection, { ...options, signal: stop.signal })) {
      const objects = event.type === "listed" ? event.objects : [event.object];
      lines.push([event.type, ...objects.map(({ metadata }) => metadata.labels?.as)].join(" "));
    }
  })();
  onTestFinished(() => stop.abort());
  return { stop, ended, shows: (...expected: string[]) => eventually(() => expect(lines).toEqual(expected)) };
}

function aSet() {
  const set = unique("set");
  return {
    add: (as: string) => place.admin.create(configMap(`${set}-${as}`, {}, { set, as })),
    followOn: (cluster: Cluster) => follow(cluster, { ...CONFIG_MAP, namespace }, { labelSelector: `set=${set}` }),
  };
}

const hasWatches = (proxy: FaultProxy, count: number) => eventually(() => expect(proxy.openWatches()).toBe(count));

test.for(["reset", "end", "silence"] as const)("after a %s it goes on, missing and repeating nothing", async (how) => {
  const { cluster, proxy } = await openProxied(undefined, how === "silence" ? { timing: { watchMs: 1000 } } : {});
  const { add, followOn } = aSet();
  const first = await add("a");
  const watch = followOn(cluster);
  await watch.shows("listed a");
  await add("b");
  await watch.shows("listed a", "changed b");

  await hasWatches(proxy, 1);
  proxy.cutWatches(how);
  await place.admin.delete(refOf(first));
  await add("c");
  await watch.shows("listed a", "changed b", "deleted a", "changed c");
});

test("a 410 inside the stream brings a new list", async () => {
  const type = await serveKind(place.admin);
  // The server itself refuses to watch from a version that is older than the kind.
  const stale: Fault[] = [{ status: 200, body: { kind: "GooseList", metadata: { resourceVersion: "1" }, items: [] } }];
  const { cluster, proxy } = await openProxied(({ path }) => (path.endsWith("/geese") ? stale.shift() : "pass"));
  const watch = follow(cluster, type);
  await watch.shows("listed", "listed");
  expect(proxy.requests.find(({ query }) => query.watch)).toMatchObject({
    query: { resourceVersion: "1" },
    status: 200,
  });
  await place.admin.create({ ...type, metadata: { name: "a", namespace, labels: { as: "a" } } });
  await watch.shows("listed", "listed", "changed a");

  const error = failureOf(watch.ended);
  await place.admin.delete({ ...CRD, name: `geese.${groupOf(type.apiVersion)}` });
  expect(await error).toBeInstanceOf(UnknownKindError);
});

test("a 410 in place of the stream brings a new list, with what happened meanwhile", async () => {
  const { add, followOn } = aSet();
  const { cluster, proxy } = await openProxied(async ({ query }) => {
    if (!query.watch) return "pass";
    proxy.intercept = undefined;
    await add("a");
    return { status: 410 };
  });
  await followOn(cluster).shows("listed", "listed a");
});

test.for(["an abort", "closing"])("%s ends it quietly and frees its connection", async (how) => {
  const { cluster, proxy } = await openProxied();
  const watch = aSet().followOn(cluster);
  await hasWatches(proxy, 1);
  if (how === "closing") cluster.close();
  else watch.stop.abort();
  await expect(watch.ended).resolves.toBeUndefined();
  await hasWatches(proxy, 0);
});

test("leaving the loop frees its connection, and a watch of metadata carries nothing else", async () => {
  const { cluster, proxy } = await openProxied();
  const options = { fieldSelector: "metadata.name=brief", metadataOnly: true };
  for await (const event of cluster.watch({ ...CONFIG_MAP, namespace }, options)) {
    if (event.type === "listed") {
      await place.admin.create(configMap("brief", { a: "1" }));
      continue;
    }
    expect(event.object).toEqual({ ...CONFIG_MAP, metadata: expect.objectContaining({ name: "brief" }) });
    break;
  }
  await hasWatches(proxy, 0);
});

test("a refusal ends it with the server's reason", async () => {
  const { cluster } = await openProxied(undefined, { as: "nobody" });
  await expect(collect(cluster.watch({ ...CONFIG_MAP, namespace }))).rejects.toMatchObject({ status: 403 });
});
