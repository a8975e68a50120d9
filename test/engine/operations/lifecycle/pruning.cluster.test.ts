import { expect } from "vitest";
import { listSaved } from "../../../../src/engine/operations/saved.js";
import { test } from "./bakery.js";
import { ownedBy } from "./ovens.js";

test.concurrent("a hook's Secret outlives its manifest, and goes with the release", async ({ bakery }) => {
  const annotations = { "helm.sh/hook": "pre-install,pre-upgrade" };
  const login = bakery.object("v1", "Secret", "login", { stringData: { password: "generated" } }, { annotations });
  await bakery.open();
  await bakery.apply([bakery.account(), login]);

  expect((await bakery.apply([bakery.account()])).kept).toEqual(["secret/login"]);
  expect(await bakery.get(login)).toBeDefined();

  await bakery.succeeds("uninstall", "app");
  expect(await bakery.get(login)).toBeUndefined();
});

test.concurrent("pruning spares the resources that an object owns, and saves those that it deletes", async ({
  bakery,
}) => {
  const lasting = [bakery.crd(), bakery.account()];
  await bakery.apply([...lasting, bakery.operator(), bakery.oven("shipped", { heat: 1 })]);
  const oven = await bakery.create(bakery.oven("default", {}, ownedBy(await bakery.get(bakery.operator()))));
  await bakery.edit(bakery.oven("shipped"), { spec: { fan: 7 } });

  expect((await bakery.apply(lasting, "--allow", "unexpected-prune")).kept).toEqual(["oven/default"]);

  expect((await bakery.list(oven)).map(({ metadata }) => [metadata.uid, metadata.ownerReferences])).toEqual([
    [oven.metadata.uid, undefined],
  ]);
  const copies = await listSaved(bakery.cluster, { name: "app", namespace: bakery.home });
  await bakery.succeeds("saved", "restore", "app", copies[0]!.name);
  expect((await bakery.get(bakery.oven("shipped"))).spec).toEqual({ heat: 1, fan: 7 });
});
