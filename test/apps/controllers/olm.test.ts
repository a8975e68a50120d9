import { expect, test } from "vitest";
import { loadBundleObjects } from "../../../src/apps/controllers/olm/bundle-store.js";
import { csvChainsOf, releaseNameOf } from "../../../src/apps/controllers/olm/csv-chain.js";
import { withConfig } from "../../../src/apps/controllers/olm/pod-config.js";

const deployment = (spec: object, annotations = {}): any => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "kiln" },
  spec: { template: { metadata: { annotations }, spec: { containers: [], ...spec } } },
});
const named = (name: string, value = "") => ({ name, value });
const inContainers = (...containers: object[]) => ({ containers });

test.each<[string, object, any, object]>([
  [
    "env wins by name, in place",
    inContainers({ env: [named("A"), named("B")] }, {}),
    { env: [named("A", "1")] },
    inContainers({ env: [named("A", "1"), named("B")] }, { env: [named("A", "1")] }),
  ],
  [
    "envFrom is appended",
    inContainers({ envFrom: [{ prefix: "a" }] }),
    { envFrom: [{ prefix: "a" }, { prefix: "b" }] },
    inContainers({ envFrom: [{ prefix: "a" }, { prefix: "b" }] }),
  ],
  [
    "resources are replaced",
    inContainers({ resources: { limits: {} } }),
    { resources: { requests: {} } },
    inContainers({ resources: { requests: {} } }),
  ],
  [
    "volumes win by name",
    { volumes: [named("v")] },
    { volumes: [named("v", "1"), named("w")] },
    { volumes: [named("v", "1"), named("w")] },
  ],
  [
    "tolerations are appended",
    { tolerations: [{ key: "a" }] },
    { tolerations: [{ key: "b" }] },
    { tolerations: [{ key: "a" }, { key: "b" }] },
  ],
  [
    "nodeSelector is replaced",
    { nodeSelector: { a: "1" } },
    { nodeSelector: { b: "2" } },
    { nodeSelector: { b: "2" } },
  ],
  [
    "affinity is replaced by kind",
    { affinity: { nodeAffinity: { a: 1 }, podAffinity: { a: 1 }, podAntiAffinity: { a: 1 } } },
    { affinity: { nodeAffinity: { b: 2 }, podAffinity: {} } },
    { affinity: { nodeAffinity: { b: 2 }, podAntiAffinity: { a: 1 } } },
  ],
  ["an empty affinity removes all", { affinity: { nodeAffinity: { a: 1 } } }, { affinity: {} }, {}],
  ["nothing changes nothing", { affinity: { nodeAffinity: { a: 1 } } }, {}, { affinity: { nodeAffinity: { a: 1 } } }],
])("%s", (_, before, config, after) => {
  expect(withConfig(deployment(before), config)).toEqual(deployment(after));
});

test("a config's annotations never overwrite", () => {
  const configured: any = withConfig(deployment({}, { a: "own" }), { annotations: { a: "1", b: "2" } });
  expect([configured.spec.template.metadata.annotations, configured.metadata.annotations]).toEqual([
    { a: "own", b: "2" },
    { a: "1", b: "2" },
  ]);
});

test("every package has a release name of its own", () => {
  const names = ["kiln", "Kiln", "kiln.io", "kiln-io", "k".repeat(64), "k".repeat(65), "…"].map(releaseNameOf);
  expect(new Set(names).size).toBe(names.length);
  for (const name of names) expect(name).toMatch(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/);
});

test("a CSV belongs to its Subscription's package, to that of the CSV that it replaces, or to its name's", () => {
  const csv = (name: string, replaces?: string): any => ({ metadata: { name }, spec: { replaces } });
  const csvs = [
    csv("old.v1.0.0"),
    csv("renamed.v2.0.0", "old.v1.0.0"),
    csv("wheel.v0.1.0"),
    csv("a.v1.0.0", "a.v1.0.0"),
  ];
  const subscription: any = { spec: { name: "kiln" }, status: { installedCSV: "old.v1.0.0" } };
  const namesIn = (name: string) =>
    csvChainsOf("shop", csvs, [subscription])(name).csvs.map(({ metadata }) => metadata.name);
  expect(["kiln", "wheel", "a"].map(namesIn)).toEqual([
    ["renamed.v2.0.0", "old.v1.0.0"],
    ["wheel.v0.1.0"],
    ["a.v1.0.0"],
  ]);
});

// Users' clusters hold Secrets like this one. A change that breaks this test needs a migration.
test("a stored bundle of format 1 still opens, and a damaged one is named", async () => {
  const content =
    "H4sIAAAAAAACAxWMKw6AMBAF7/J0TW0tGoshiAW2ZIF+UjaYpnenuMlMMhU+lUAKZw3SevKmD9xcQVkmLo+kCIfXwuCSuHceUvRyjJS7Cqy0kxJcRaTAPRfeJDNaWwyUQ75J+T8u7QNsPOJQawAAAA==";
  const csv: any = { metadata: { name: "kiln.v1.0.0", namespace: "shop", uid: "1" } };
  const holding = (data: object): any => ({ get: async ({ name }: any) => ({ metadata: { name }, data }) });
  expect(await loadBundleObjects(holding({ content, parts: btoa("1") }), csv)).toMatchObject({
    objects: [{ metadata: { name: "recipe" } }],
  });
  await expect(loadBundleObjects(holding({ content: content.slice(0, 40) }), csv)).rejects.toThrow(
    /secret.pawl-bundle-\w+-0, is damaged/,
  );
});
