import { expect } from "vitest";
import { test } from "./bakery.js";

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
