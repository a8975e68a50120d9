import { describe, expect, test } from "vitest";
import { CONFIG_MAP, POD, SECRET } from "../../../src/core/k8s/kinds.js";
import { keyOf } from "../../../src/core/k8s/object.js";
import type { Comparison } from "../../../src/core/rehearsal/changes.js";
import { differencesIn, versionGaps } from "../../../src/core/rehearsal/changes.js";
import { dataFindings, hasNewValue } from "../../../src/core/rehearsal/data.js";
import { Survivors } from "../../../src/core/rehearsal/survivors.js";
import { changed, encoded, login, made, orders, ownedBy, pod, set, snapshotOf, templateWith } from "./support.js";

const compare = (before: any[], after: any[], more: Partial<Comparison> = {}) =>
  differencesIn({
    before: snapshotOf(...before),
    after: snapshotOf(...after),
    wasWritten: () => true,
    release: new Set(),
    scrub: (text) => text,
    ...more,
  });

describe("data of the release itself", () => {
  const password = (value: string) => encoded({ password: value });
  const lostPaths = (old: any, manifest: object, end: object) => {
    const { apiVersion, kind, metadata } = old;
    const applied = [{ apiVersion, kind, metadata, ...manifest }];
    const differences = compare([old], [changed(old, end)], { release: new Set([keyOf(old)]), applied });
    return dataFindings(differences, []).map(({ path }) => path);
  };

  test.each([
    ["the operator overwrites a value", { stringData: { password: "old-password" } }, password("x"), ["data.password"]],
    ["the operator removes a value", password("old-password"), { data: {} }, ["data.password"]],
    ["the operator overwrites what no manifest has", {}, password("x"), ["data.password"]],
    ["the upgrade changes a value", { stringData: { password: "x" } }, password("x"), []],
    ["the upgrade removes a value", {}, { data: {} }, []],
    ["the operator fills what the manifest leaves empty", password(""), password("x"), []],
  ])("in a Secret, %s", (_, manifest, end, paths) => {
    expect(lostPaths(login, manifest, end)).toEqual(paths);
  });

  test.each([
    ["the operator overwrites a field", { replicas: 3 }, { replicas: 0 }, ["spec.replicas"]],
    ["the upgrade changes a field", { replicas: 5 }, { replicas: 5, tls: true }, []],
    ["a default takes a field's place", {}, { replicas: 1 }, []],
  ])("in a resource, %s", (_, spec, end, paths) => {
    expect(lostPaths(orders, { spec }, { spec: end })).toEqual(paths);
  });
});

test("a value that the control made takes a second start to be excused", () => {
  const empty = made(SECRET, "login");
  expect([snapshotOf(), snapshotOf(empty), snapshotOf(login)].map((each) => hasNewValue(login, each))).toEqual([
    true,
    true,
    false,
  ]);
  const overwrite = compare([login], [changed(login, encoded({ password: "x" }))]);
  expect(dataFindings(overwrite, compare([empty], [changed(login, {})]))).toHaveLength(1);
});

test("a kind whose version is served no more is said not to be compared", () => {
  const before = snapshotOf(orders, login);
  expect(versionGaps(before, snapshotOf({ ...orders, apiVersion: "rehearsal.pawl.dev/v2" }))).toMatchObject([
    { what: expect.stringContaining("Database") },
  ]);
  expect(versionGaps(before, before)).toEqual([]);
});

test("the release's own pods are no operands, and a generated name is the operator's only if no workload made it", () => {
  const [probe, replica] = [{}, ownedBy(set)].map((owner, index) =>
    made(POD, `pod-${index}`, { metadata: { generateName: "pod-", ...owner } }),
  );
  expect(compare([pod], [replica], { release: new Set([keyOf(set)]) })).toEqual([]);
  expect(compare([pod], [])).toMatchObject([{ effect: "deleted" }]);
  expect(compare([pod], [probe, replica], { wasWritten: () => false, wasGenerated: () => true })).toMatchObject([
    { effect: "created", object: { name: "pod-0" } },
  ]);
});

test("a pod that an upgrade leaves running may have the old template, or old settings", () => {
  const podOf = (hash: string) => changed(pod, { metadata: { labels: { "controller-revision-hash": hash } } });
  const settings = made(CONFIG_MAP, "settings", { data: { mode: "a" } });
  const judged = (hash: string, ...after: any[]) => {
    const survivors = new Survivors(snapshotOf(set, podOf("old"), settings), snapshotOf(set, settings, ...after), [
      settings,
    ]);
    return [survivors.isOutdated(podOf(hash)), survivors.hasNewSettings(podOf(hash))];
  };
  const updated = changed(set, { spec: { template: templateWith("db:2") } });
  expect(judged("old", updated)).toEqual([true, false]);
  expect(judged("new", updated)).toEqual([false, false]);
  expect(judged("old", changed(settings, { data: { mode: "b" } }))).toEqual([false, true]);
  expect(judged("old", changed(settings, { metadata: { labels: { version: "2" } } }))).toEqual([false, false]);
});
