import { describe, expect, inject, test } from "vitest";
import { CONFIG_MAP, DEPLOYMENT, ROLE, SERVICE } from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import { collect, crdOf, failureOf, open, openProxied, serveKind, unique, useNamespace } from "./fixtures.js";

const place = useNamespace("kube-objects");
const { namespace, configMap } = place;

describe("objects pass through untouched", () => {
  test("a NetworkPolicy keeps `from`, and times stay text", async () => {
    const spec = { podSelector: {}, policyTypes: ["Ingress"], ingress: [{ from: [{ podSelector: {} }] }] };
    const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "p", namespace } };
    const { object } = await place.admin.apply({ ...policy, spec });
    expect(object.spec).toEqual(spec);
    expect(object.metadata.creationTimestamp).toMatch(/^\d{4}-.*Z$/);
  });

  test("a CRD keeps its schema, and its objects keep 64-bit integers and odd text on every path", async () => {
    const properties = { size: { type: "string", default: "s", enum: ["s", "l"] } };
    const crd = crdOf(`${unique("kube")}.pawl.test`, {
      type: "object",
      "x-kubernetes-preserve-unknown-fields": true,
      properties,
    });
    const type = await serveKind(place.admin, crd);
    expect((await place.admin.get(refOf(crd)))?.spec).toMatchObject(crd.spec);

    const spec = {
      size: "l",
      integers: [2n ** 63n - 1n, -(2n ** 63n), 2n ** 53n + 1n, Number.MAX_SAFE_INTEGER, 0],
      fractions: [0.1, 1e-7, 1e30],
      text: ["9223372036854775807", "on", "null", "", "a\u0085b\u2028c\u007f\ufeff", "\t\0\r\n", "🦆 <é> \\/"],
      "<<": { y: "n" },
    };
    const goose = { ...type, metadata: { name: "g", namespace }, spec };
    expect((await place.admin.apply(goose)).object.spec).toEqual(spec);
    const live = (await place.admin.get(refOf(goose)))!;
    expect((await place.admin.replace(live)).spec).toEqual(spec);
    expect(await collect(place.admin.list({ ...type, namespace }))).toMatchObject([{ spec }]);
    for await (const event of place.admin.watch(type)) {
      if (event.type === "listed")
        await place.admin.patch(refOf(goose), { type: "merge", body: { spec: { size: "s" } } });
      else return expect(event.object.spec).toEqual({ ...spec, size: "s" });
    }
  });
});

describe("writes", () => {
  test("apply tells a creation, conflicts with another manager, and wins by force", async () => {
    const { admin } = place;
    expect((await admin.apply(configMap("owned", { a: "1" }), { fieldManager: "other" })).created).toBe(true);
    const conflict = await failureOf(admin.apply(configMap("owned", { a: "2" })));
    expect(conflict).toMatchObject({ status: 409, reason: "Conflict", causes: [{ field: ".data.a" }] });
    expect(await admin.apply(configMap("owned", { a: "2" }), { force: true })).toMatchObject({
      created: false,
      object: { data: { a: "2" }, metadata: { managedFields: [{ manager: "pawl" }] } },
    });
  });

  test("dry runs change nothing", async () => {
    const { admin } = place;
    const kept = await admin.create(configMap("kept"));
    await admin.apply(configMap("imagined"), { dryRun: true });
    await admin.create(configMap("imagined"), { dryRun: true });
    await admin.patch(refOf(kept), { type: "merge", body: { data: { a: "1" } } }, { dryRun: true });
    await admin.delete(refOf(kept), { dryRun: true });
    expect(await admin.get(refOf(configMap("imagined")))).toBeUndefined();
    expect(await admin.get(refOf(kept))).toEqual(kept);
  });

  test("delete honours preconditions, and tells gone from pending and from absent", async () => {
    const { admin } = place;
    const ref = refOf(await admin.create(configMap("held")));
    const hold = (value: string[]) =>
      admin.patch(ref, { type: "json", body: [{ op: "add", path: "/metadata/finalizers", value }] });
    await expect(admin.delete(ref, { preconditions: { uid: "another" } })).rejects.toMatchObject({ status: 409 });
    await hold(["pawl.test/hold"]);
    expect(await admin.delete(ref)).toBe("pending");
    await hold([]);
    expect(await admin.delete(ref)).toBe("absent");

    // A Service answers its delete with the object.
    const service = await admin.create({ ...SERVICE, metadata: { name: "s", namespace }, spec: { clusterIP: "None" } });
    expect(await admin.delete(refOf(service))).toBe("gone");
  });

  test("a name is never taken for a path", async () => {
    const role = await place.admin.create({ ...ROLE, metadata: { name: "a:b c?d#é", namespace } });
    expect(await place.admin.get(refOf(role))).toEqual(role);
    const { cluster, proxy } = await openProxied();
    for (const name of ["", "..", "a/status"]) {
      expect(await cluster.get({ ...CONFIG_MAP, namespace, name })).toBeUndefined();
      await expect(cluster.delete({ ...CONFIG_MAP, namespace, name })).rejects.toMatchObject({ status: 422 });
    }
    expect(proxy.requests).toEqual([]);
  });

  test("the server's warnings reach the connection's listener once, or the call's own", async () => {
    const [heard, own]: [string[], string[]] = [[], []];
    const cluster = await open(inject("kubeconfig"), { onWarning: (warning) => heard.push(warning) });
    const odd = { ...configMap("odd"), "tÿpo, one": 1, two: 2 };
    await cluster.create(odd, { dryRun: true, onWarning: (warning) => own.push(warning) });
    expect(heard).toEqual([]);
    await cluster.create(odd, { dryRun: true });
    await cluster.create(odd, { dryRun: true });
    expect(heard).toEqual(['unknown field "tÿpo, one"', 'unknown field "two"']);
    expect(own).toEqual(heard);
  });
});

describe("lists", () => {
  const names = ["a", "b", "c", "d", "e"];
  const maps = { ...CONFIG_MAP, namespace };
  async function fill() {
    const set = unique("set");
    await Promise.all(names.map((name) => place.admin.create(configMap(`${set}-${name}`, { name }, { set }))));
    return { labelSelector: `set=${set}`, pageSize: 2 };
  }

  test("come a page at a time, as they are read, and every item has its type", async () => {
    const { cluster, proxy } = await openProxied();
    const seen = [];
    for await (const { apiVersion, kind, data } of cluster.list(maps, await fill())) {
      seen.push({ apiVersion, kind, data, pages: proxy.requests.length });
    }
    expect(seen).toEqual(names.map((name, i) => ({ ...CONFIG_MAP, data: { name }, pages: 1 + Math.floor(i / 2) })));
  });

  test("start again when a page has expired, and repeat nothing", async () => {
    const { cluster, proxy } = await openProxied((): any => proxy.requests.length === 2 && { status: 410 });
    expect(await collect(cluster.list(maps, await fill()))).toMatchObject(names.map((name) => ({ data: { name } })));
    expect(proxy.requests.map(({ status }) => status)).toEqual([200, 410, 200, 200, 200]);
  });

  test("metadata alone is asked for, and comes under the true type", async () => {
    const { cluster, proxy } = await openProxied();
    const items = await collect(cluster.list(maps, { ...(await fill()), metadataOnly: true }));
    const one = await cluster.get(refOf(items[0]!), { metadataOnly: true });
    expect([...items, one]).toEqual(Array(6).fill({ ...CONFIG_MAP, metadata: expect.objectContaining({ namespace }) }));
    for (const { headers } of proxy.requests) expect(headers.accept).toContain("as=PartialObjectMetadata");
  });

  test("an empty collection is an empty list", async () => {
    expect(await collect(place.admin.list({ ...DEPLOYMENT, namespace }))).toEqual([]);
  });
});
