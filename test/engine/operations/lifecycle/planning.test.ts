import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { crdShape } from "../../../../src/core/k8s/crd.js";
import { withFields, withoutFields } from "../../../../src/core/k8s/field-set.js";
import { type KubeObject, keyOf, refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import { writersOf } from "../../../../src/core/k8s/operators.js";
import { planUninstall } from "../../../../src/core/plan/plan-uninstall.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { withReleaseLabels } from "../../../../src/core/release/ownership/labels.js";
import { takeoverPatch } from "../../../../src/core/release/ownership/takeover.js";
import type { DataChoice, UninstallFacts } from "../../../../src/core/release/uninstall-facts.js";
import { migrationOf } from "../../../../src/engine/operations/repairs.js";
import { Ovens, ownedBy, V1 } from "./ovens.js";

const ovens = new Ovens("shop");
const id = { name: "app", namespace: "shop" };

describe("a migration", () => {
  /** The first version is the stored one. */
  const crd = (names: string, converts: boolean) =>
    ovens.crd(
      names.split(" ").map((name, index) => ({ ...V1, name, storage: index === 0 })),
      converts ? { conversion: { strategy: "Webhook" } } : {},
    );

  test.each([
    ["v1", "v2", false, { rewrittenTo: "v2" }],
    ["v1 v2", "v2", true, { convertedTo: "v2", rewrittenTo: undefined, needsNewConverter: false }],
    ["v1 v2", "v3 v2", true, { convertedTo: "v2", rewrittenTo: undefined, needsNewConverter: true }],
    ["v1 v2", "v3", true, { convertedTo: "v1", rewrittenTo: "v3" }],
  ])("from %s to %s, with a converter: %s", (before, after, converts, expected) => {
    expect(migrationOf(crd(before, converts), crd(after, converts), [])).toMatchObject(expected);
  });

  test("stops the workloads that may write the objects, or all but a database if no role tells", () => {
    const bystander = ovens.store({ template: { spec: { serviceAccountName: "other" } } });
    const [shapes, workloads] = [[crdShape(ovens.crd())], [ovens.operator(), bystander]];
    expect(writersOf(shapes, [...ovens.permissions(), ...workloads])).toEqual([ovens.operator()]);
    expect(writersOf(shapes, workloads)).toEqual([ovens.operator()]);
    expect(writersOf(shapes, [bystander])).toEqual([bystander]);
  });
});

describe("a takeover", () => {
  const item = (name: string) => `k:{"name":"${name}"}`;

  test.each<[string, JsonObject, JsonObject, JsonObject[], JsonObject]>([
    ["a field", { a: 1, b: 2 }, { "f:a": {} }, [], { b: 2 }],
    ["no field that another holds", { a: 1 }, { "f:a": {} }, [{ "f:a": {} }], { a: 1 }],
    ["a map that nobody holds, with its defaults", { m: { a: 1, b: 2 } }, { "f:m": { "f:a": {} } }, [], {}],
    [
      "a keyed item",
      { l: [{ name: "x" }, { name: "y" }] },
      { "f:l": { [item("x")]: { ".": {} } } },
      [{ "f:l": { [item("y")]: { ".": {} } } }],
      { l: [{ name: "y" }] },
    ],
    ["a set's item", { l: ["x", "y"] }, { "f:l": { 'v:"y"': {} } }, [{ "f:l": { 'v:"x"': {} } }], { l: ["x"] }],
  ])("removes %s", (_, value, dropped, held, rest) => {
    expect(withoutFields(value, dropped, held)).toEqual(rest);
  });

  test("lays the manifest's fields over the object, item by item", () => {
    const fields = { "f:l": { [item("x")]: { ".": {}, "f:v": {} }, [item("z")]: { ".": {} } } };
    const merged = withFields(
      { l: [{ name: "x", v: 1, w: 1 }] },
      { l: [{ name: "z" }, { name: "x", v: 2, w: 2 }] },
      fields,
    );
    expect(merged).toEqual({ l: [{ name: "x", v: 2, w: 1 }, { name: "z" }] });
  });

  test("clears OLM's marks, and leaves other owners and a person's fields", () => {
    const owner = (apiVersion: string) => ({ apiVersion, kind: "Any", name: "x", uid: apiVersion });
    const entry = (manager: string, key: string) => ({ manager, fieldsV1: { "f:data": { [`f:${key}`]: {} } } });
    const live = ovens.settings(
      "x",
      {},
      {
        labels: { "olm.owner": "x", team: "a" },
        ownerReferences: [owner("operators.coreos.com/v1alpha1"), owner("v1")],
        managedFields: [entry("olm", "a"), entry("kubectl-edit", "b")],
      },
    );
    expect(takeoverPatch(live, id).metadata).toMatchObject({
      labels: { "olm.owner": null, "pawl.dev/release": "app" },
      ownerReferences: [owner("v1")],
      managedFields: [entry("pawl", "a"), entry("kubectl-edit", "b")],
    });
  });
});

describe("an uninstall's plan", () => {
  const alive = (object: KubeObject) => withMetadata(object, { uid: keyOf(object) });

  function remainsOf(shipped: KubeObject[], foreign: KubeObject[], more: Partial<UninstallFacts> = {}): UninstallFacts {
    const own = shipped.map((object) => alive(withReleaseLabels(object, id)));
    return {
      id,
      inventory: new Map(own.map((object) => [keyOf(object), { ref: refOf(object), uid: object.metadata.uid }])),
      live: new Map(own.map((object) => [keyOf(object), object])),
      foreign: foreign.map((object) => ({ object: alive(object), owns: [], crd: ovens.crdName })),
      bystanders: [],
      shippedOwners: [],
      operandClaims: [],
      belongings: [],
      children: [],
      usedByOthers: new Set(),
      runTimeExtensions: [],
      leases: [],
      effects: [],
      restored: new Map(),
      unknowns: [],
      notChecked: [],
      ...more,
    };
  }

  test("deletes no data without consent, and its CRD last", () => {
    const pool = [
      ...ovens.permissions(),
      ovens.operator(),
      ovens.claim("data"),
      ovens.oven("shipped"),
      ovens.webhook("w"),
    ];
    const data = fc.constantFrom<DataChoice | undefined>(undefined, "keep", "delete");
    fc.assert(
      fc.property(fc.shuffledSubarray(pool), fc.subarray([ovens.oven("theirs")]), data, (shipped, foreign, choice) => {
        const { steps, findings } = planUninstall(remainsOf([ovens.crd(), ...shipped], foreign), choice);
        const deleted = steps.flatMap(({ action, object }) => (action === "delete" ? object.kind : []));
        expect(findings.some(({ severity }) => severity === "error")).toBe(foreign.length > 0 && !choice);
        expect(steps.some(({ action }) => action === "delete-resources")).toBe(choice === "delete");
        expect(choice === "delete" || !deleted.includes("PersistentVolumeClaim")).toBe(true);
        const crdGoes = foreign.length === 0 || choice === "delete";
        expect(deleted.indexOf("CustomResourceDefinition")).toBe(crdGoes ? deleted.length - 1 : -1);
      }),
      { seed: 4 },
    );
  });

  test("collects only what has no other owner", () => {
    const oven = alive(ovens.oven("theirs"));
    const both = [...ownedBy(oven).ownerReferences, ...ownedBy(alive(ovens.settings("other"))).ownerReferences];
    const children = [
      ovens.settings("only", {}, ownedBy(oven)),
      ovens.settings("shared", {}, { ownerReferences: both }),
    ].map(alive);
    const { steps } = planUninstall(remainsOf([ovens.crd()], [oven], { children }), "delete");
    expect(steps.flatMap(({ action, object }) => (action === "collect" ? object.name : []))).toEqual(["only"]);
  });

  test("warns of a converter that loses its server", () => {
    const clientConfig = { service: { namespace: "shop", name: "baker" } };
    const crd = ovens.crd([V1], { conversion: { strategy: "Webhook", webhook: { clientConfig } } });
    const { findings } = planUninstall(remainsOf([crd, ovens.service()], [ovens.oven("theirs")]), "keep");
    expect(findings.at(-1)).toMatchObject({ severity: "warning", path: "spec.conversion" });
  });
});
