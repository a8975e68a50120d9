import { expect, test } from "vitest";
import * as kinds from "../../../../src/core/k8s/kinds.js";
import { openSource } from "../../../../src/inputs/sources/open.js";
import { folderOf } from "../fixtures.js";
import { DELETED, deployment, expectation, type Files, manifest, payloadFiles, settings } from "./fixtures.js";
import { ancestryOf, planFor } from "./planning.js";

const sourceOf = (files: Files) => openSource(folderOf(payloadFiles("1.0.0", files)));

/** `name < what must have ended ~ what must have been written` */
async function outline(from: Files | "same" | undefined, to: Files): Promise<string[]> {
  const source = await sourceOf(to);
  const { steps } = await planFor(from === "same" ? source : from && (await sourceOf(from)), source);
  const names = (ids: string[] = []) => ids.map((id) => id.split("/").at(-1)).join(" ");
  expect(ancestryOf(steps).get("verify")!.ended.size).toBe(steps.length - 1);
  return steps
    .slice(0, -1)
    .map(
      ({ id, after, afterWriteOf }) =>
        `${names([id])}${after.length ? ` < ${names(after)}` : ""}${afterWriteOf ? ` ~ ${names(afterWriteOf)}` : ""}`,
    );
}

const OLD = { "0000_10_x_x.yaml": settings("old") };
const PLATFORM = {
  "manifests/0000_00_own_a.yaml": settings("first"),
  "manifests/0000_90_own_a.yaml": settings("metrics"),
  "0000_50_dns_1.yaml": [deployment("server", "1"), settings("zones")],
  "0000_50_dns_2.yaml": expectation("dns", "1.0.0"),
  "0000_50_dns_3.yaml": settings("alerts"),
  "0000_50_web-ui_1.yaml": settings("pages"),
  "0000_9_early_1.yaml": settings("nine"),
};

test("an upgrade takes levels in sequence, components side by side, and files in order", async () => {
  expect(await outline(OLD, PLATFORM)).toEqual([
    "first",
    "nine < first",
    "server < nine",
    "zones ~ server",
    "dns < zones",
    "alerts < dns",
    "pages < nine",
    "metrics < server alerts pages",
  ]);
});

test("an install is flat", async () => {
  expect(await outline(undefined, PLATFORM)).toEqual([
    "first",
    "nine",
    "server",
    "zones ~ server",
    "dns < zones",
    "alerts < dns",
    "pages",
    "metrics",
  ]);
});

test("drift is corrected flat, and not after an operator", async () => {
  expect(await outline("same", PLATFORM)).toEqual([
    "first",
    "nine",
    "server",
    "zones ~ server",
    "dns < zones",
    "alerts ~ dns",
    "pages",
    "metrics",
  ]);
});

test("a Job that has yet to run holds its component even when drift is corrected", async () => {
  const job = manifest(kinds.JOB, "job", {
    spec: { template: { spec: { containers: [{ name: "a", image: "a:1" }] } } },
  });
  const to = await sourceOf({ "0000_10_a_1.yaml": [job, settings("after")] });
  const { steps } = await planFor(await sourceOf(OLD), to, false);
  expect(steps[1]?.after).toEqual([steps[0]?.id]);
});

test("files without a level run one after another, where they stand", async () => {
  const files = {
    "0000_10_a_1.yaml": settings("a"),
    "0000_10_b_1.yaml": settings("b"),
    "y.yaml": settings("y"),
    "z.yaml": settings("z"),
  };
  expect(await outline(OLD, files)).toEqual(["a", "b", "y < a b", "z < y"]);
});

test("an object waits for its new Namespace, which comes forward if it stands later", async () => {
  const files = {
    "0000_10_a_1.yaml": [manifest(kinds.NAMESPACE, "one"), settings("two/early")],
    "0000_50_b_1.yaml": [manifest(kinds.NAMESPACE, "two"), settings("one/late")],
  };
  expect(await outline(undefined, files)).toEqual(["one", "two < one", "early < two", "late < one"]);
});

test.each([
  ["a field", "v1", { b: "1" }, ["things.a.test", "thing < things.a.test"]],
  ["a version", "v2", { a: "2" }, ["things.a.test", "thing < things.a.test"]],
  ["nothing", "v1", { a: "2" }, ["thing", "things.a.test < thing"]],
])("a resource that needs %s of a later level's CRD", async (_, version, spec, expected) => {
  const filesOf = (versions: string[], fields: string[], version: string, spec: object): Files => {
    const properties = Object.fromEntries(fields.map((name) => [name, { type: "string" }]));
    const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } };
    return {
      "0000_10_a_1.yaml": manifest({ apiVersion: `a.test/${version}`, kind: "Thing" }, "thing", { spec }),
      "0000_50_b_1.yaml": manifest(kinds.CRD, "things.a.test", {
        spec: {
          group: "a.test",
          scope: "Cluster",
          names: { kind: "Thing", plural: "things" },
          versions: versions.map((name) => ({ name, served: true, storage: name === "v1", schema })),
        },
      }),
    };
  };
  const [from, to] = [filesOf(["v1"], ["a"], "v1", { a: "1" }), filesOf(["v1", "v2"], ["a", "b"], version, spec)];
  expect(await outline(from, to)).toEqual(expected);
});

test("a deletion has its place, and only the last step waits for its end", async () => {
  const files = {
    "0000_10_a_1.yaml": [settings("a"), settings("old", "1", DELETED), settings("never-there", "1", DELETED)],
    "0000_20_b_1.yaml": settings("b"),
  };
  expect(await outline(OLD, files)).toEqual(["a", "old < a", "b ~ old"]);
});
