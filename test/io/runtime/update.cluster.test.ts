import { expect, test } from "vitest";
import {
  addFinalizer,
  refOf,
  removeFinalizer,
  setConditions,
  update,
  updateStatus,
} from "../../../src/io/runtime/index.js";
import { openProxied, unique } from "../kube/fixtures.js";
import { useGeese } from "./fixtures.js";

const { place, flock, read, edit } = useGeese("update");

test("of concurrent updates none is lost", async () => {
  const goose = await flock().hatch({ eggs: [] });
  const eggs = [0, 1, 2, 3, 4, 5, 6, 7];
  const lay = (egg: number) => (current: any) => ({ ...current, spec: { eggs: [...current.spec.eggs, egg] } });
  await Promise.all(eggs.map((egg) => update(place.admin, goose, lay(egg))));
  expect((await read(goose)).spec.eggs.toSorted()).toEqual(eggs);
});

test("an object that is gone, or reborn under its name, is left alone", async () => {
  const goose = await flock().hatch();
  const change = (current: any) => ({ ...current, spec: { touched: true } });
  await place.admin.delete(refOf(goose));
  expect(await update(place.admin, goose, change)).toBeUndefined();
  await place.admin.create({ ...goose, metadata: { name: goose.metadata.name, namespace: place.namespace } });
  expect(await update(place.admin, goose, change)).toBeUndefined();
  expect((await read(goose)).spec).toEqual({});
});

test("a kind without a status subresource is an error, not an absent object", async () => {
  const object = await place.admin.create(place.configMap(unique("plain")));
  await expect(updateStatus(place.admin, object, () => ({ a: 1 }))).rejects.toThrow();
});

test("conditions speak of the generation that was worked on, keep others', and are not written twice", async () => {
  const { proxy, cluster } = await openProxied();
  const goose = await flock().hatch();
  await edit(goose, { spec: { newer: true } });
  await setConditions(place.admin, goose, [{ type: "Other", status: "True", reason: "Theirs" }], { theirs: 1 });
  for (const _ of [1, 2]) await setConditions(cluster, goose, [{ type: "Ready", status: "True", reason: "Done" }]);
  expect((await read(goose)).status).toMatchObject({
    theirs: 1,
    conditions: [{ type: "Other" }, { type: "Ready", observedGeneration: 1 }],
  });
  expect(proxy.requests.filter(({ method }) => method === "PUT")).toHaveLength(1);
});

test("finalizers come and go side by side, and none is added during a deletion", async () => {
  const goose = await flock().hatch();
  await Promise.all(["a.test/a", "a.test/b", "a.test/a"].map((name) => addFinalizer(place.admin, goose, name)));
  await place.admin.delete(refOf(goose));
  const deleting = await addFinalizer(place.admin, goose, "a.test/late");
  expect(deleting.metadata.finalizers.toSorted()).toEqual(["a.test/a", "a.test/b"]);
  await Promise.all(["a.test/a", "a.test/b", "a.test/b"].map((name) => removeFinalizer(place.admin, goose, name)));
  expect(await read(goose)).toBeUndefined();
});
