import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { checkOffline, openSource } from "../../../../src/engine/index.js";
import { configMap, crd, deployment, job, service } from "../../../engine/operations/apply/objects.js";
import { withMeta } from "../../../engine/operations/safety/objects.js";
import { checkInline, findingsOf } from "../support.js";

const maps = (...names: string[]) => names.map((name) => configMap(name));
const app = (name: string, program = name) => deployment(name, { container: { image: `registry.test/${program}:1` } });
const fromChart = (subject: any) => withMeta(subject, { labels: { "helm.sh/chart": "shop-1.0.0" } });
const scaffolded = (name: string) =>
  deployment(name, {
    container: { image: `registry.test/${name}/controller:1` },
    spec: { selector: { matchLabels: { "control-plane": "controller-manager" } } },
  });
const crds = ["A", "B", "C", "D"].map((kind) => crd("shop.test", kind));

test.each<[string, any[], any[], RegExp | undefined]>([
  ["another application", [app("shop"), service("shop")], [app("blog"), service("blog")], /no workload in common/],
  ["a file that ends before its workload", [...maps("a", "b", "c"), app("shop")], maps("a", "b", "c"), /no workload/],
  ["a fragment", [app("shop"), ...maps("a", "b", "c")], [app("shop")], /lacks most of the release, and 3 objects/],
  ["a fragment, whatever CRDs stay", [...crds, app("shop"), ...maps("a", "b")], [...crds, app("shop")], /lacks most/],
  ["other configuration", maps("a", "b"), maps("c", "d"), /lacks most/],
  [
    "another application of the same image",
    [app("shop", "nginx"), ...maps("a", "b", "c")],
    [app("blog", "nginx"), ...maps("d", "e", "f")],
    /lacks most/,
  ],
  ["another operator from the same scaffold", [scaffolded("shop")], [scaffolded("blog")], /no workload in common/],
  ["a renamed workload", [app("shop"), service("shop")], [app("store", "shop"), service("store")], undefined],
  ["one workload of two that goes", [app("shop"), app("cache"), ...maps("a")], [app("shop"), ...maps("a")], undefined],
  [
    "configuration under new names",
    [app("shop"), ...maps("a1", "b1", "c1")],
    [app("shop"), ...maps("a2", "b2", "c2")],
    undefined,
  ],
  ["a Job under a new name", [job("seed-1"), ...maps("a")], [job("seed-2"), ...maps("a")], undefined],
  [
    "another workload of the same chart",
    [app("shop"), service("a")].map(fromChart),
    [app("store"), service("b")].map(fromChart),
    undefined,
  ],
  ["half of the release", maps("a", "b"), maps("a"), undefined],
])("%s", async (_, from, to, expected) => {
  const findings = findingsOf("unexpected-prune", await checkInline(from, to));
  expect(findings).toMatchObject(expected ? [{ severity: "error", message: expect.stringMatching(expected) }] : []);
});

test("a file that has become empty is refused only where objects would be pruned", async () => {
  const root = mkdtempSync(join(tmpdir(), "pawl-empty-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const folder = (files: Record<string, string[]>) => {
    const path = mkdtempSync(join(root, "v"));
    mkdirSync(join(path, "parts"));
    for (const [name, names] of Object.entries(files))
      writeFileSync(
        join(path, name),
        names.map((each) => JSON.stringify(configMap(each))).join("\n---\n") || "# none\n",
      );
    return openSource(path);
  };
  const messages = async (from: Record<string, string[]>, to: Record<string, string[]>) =>
    findingsOf("unexpected-prune", await checkOffline(await folder(from), await folder(to))).map(
      ({ message }) => message,
    );
  const web = { "web.yaml": ["a", "b", "c"] };

  expect(await messages({ ...web, "parts/db.yaml": ["db"] }, { ...web, "parts/db.yaml": [] })).toEqual([
    "parts/db.yaml is empty, and 1 object would be deleted: configmap/db",
  ]);
  expect(await messages(web, { ...web, "later.yaml": [] })).toEqual([]);
  expect(await messages({ ...web, "later.yaml": [] }, { "web.yaml": ["a", "b"], "later.yaml": [] })).toEqual([]);
});

test("a bare items: is refused only where objects would be pruned", async () => {
  const list = (items: unknown) => ({ apiVersion: "v1", kind: "List", items });
  const countOf = async (from: unknown, to: unknown) =>
    findingsOf("unexpected-prune", await checkInline([...maps("a", "b"), list(from)], [...maps("a", "b"), list(to)]))
      .length;
  expect([await countOf(maps("c"), null), await countOf(maps("c"), []), await countOf([], null)]).toEqual([1, 0, 0]);
});
