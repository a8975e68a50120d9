import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { crdShape } from "../../../../src/core/k8s/crd.js";
import { withMetadata } from "../../../../src/core/k8s/object.js";
import { InputError } from "../../../../src/core/primitives/errors.js";
import { formatPath } from "../../../../src/core/primitives/field-path.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { type Edit, mapObject, parsePathPattern } from "../../../../src/core/release/mapping.js";
import { firstLoss } from "../../../../src/engine/rollout/migration/rewriting.js";
import { arrivalOf } from "../../../../src/engine/rollout/migration/trial.js";
import { MIGRATED_ANNOTATION, reunited } from "../../../../src/engine/rollout/migration/whole-objects.js";
import { readMapping } from "../../../../src/inputs/sources/mapping-file.js";
import { Ovens, V1_TO_V2, V2 } from "./ovens.js";

const ovens = new Ovens("shop");
const folder = mkdtempSync(join(tmpdir(), "pawl-mapping-"));
afterAll(() => rmSync(folder, { recursive: true }));
const SEED = { seed: 4 };

function read(text: string) {
  const file = join(folder, "convert.yaml");
  writeFileSync(file, text);
  return readMapping(file);
}

const fileWith = (steps: string) => `format: 1\nconversions:\n- crd: ovens\n  steps: [${steps}]\n`;
const editsOf = async (steps: string): Promise<Edit[]> => (await read(fileWith(steps))).get("ovens") ?? [];

describe("a mapping", () => {
  test.each<[string, JsonObject, JsonObject]>([
    ["{set: spec.a.b, value: [1]}", {}, { a: { b: [1] } }],
    ["{set: spec.a, value: 2}", { a: 1 }, { a: 2 }],
    ["{set: spec.a, value: 2, keepExisting: true}", { a: false }, { a: false }],
    ["{move: spec.a, to: spec.a.name}", { a: "x" }, { a: { name: "x" } }],
    ["{move: spec.a.name, to: spec.a}", { a: { name: "x" } }, { a: "x" }],
    ["{move: spec.a, to: spec.b}", { a: 0, b: 0 }, { b: 0 }],
    ["{move: spec.a, to: spec.b}, {remove: spec.c.d}", { b: 1 }, { b: 1 }],
    ["{move: 'spec.l[*].a', to: 'spec.l[*].b'}", { l: [{ a: 1 }, {}, { a: 3 }] }, { l: [{ b: 1 }, {}, { b: 3 }] }],
    ["{remove: 'spec.l[*]'}", { l: [1, 2, 3] }, { l: [] }],
    ["{set: 'spec.l[*].a', value: 1}", {}, {}],
    [`{remove: 'spec["a.b"]'}`, { "a.b": 1, a: { b: 2 } }, { a: { b: 2 } }],
  ])("%s makes %j into %j", async (steps, before, after) => {
    expect(mapObject(ovens.oven("x", before), await editsOf(steps)).spec).toEqual(after);
  });

  test.each<[string, JsonObject, string]>([
    ["{move: spec.a, to: spec.b}", { a: 1, b: 2 }, "spec.b already holds another value"],
    ["{move: spec.a.name, to: spec.a}", { a: { name: 1, other: 2 } }, "spec.a already holds another value"],
    ["{set: spec.a.b, value: 1}", { a: "text" }, "spec.a holds a value that is not a map"],
    ["{set: spec.a.b, value: 1}", { a: [1] }, "spec.a holds a value that is not a map"],
    ["{set: 'spec.l[1]', value: 1}", { l: [0] }, "spec.l[1] is absent"],
  ])("%s does not overwrite %j", async (steps, before, message) => {
    const edits = await editsOf(steps);
    expect(() => mapObject(ovens.oven("x", before), edits)).toThrow(message);
  });

  test("of moves alone keeps every value, or else fails", () => {
    const key = fc.constantFrom("a", "b", "c");
    const path = fc.array(key, { minLength: 1, maxLength: 3 }).map((keys) => ["spec", ...keys]);
    const moves = fc.array(fc.record({ op: fc.constant("move" as const), path, to: path }), { maxLength: 4 });
    const spec = fc.dictionary(key, fc.oneof(fc.nat(), fc.dictionary(key, fc.oneof(fc.nat(), fc.array(fc.nat())))));
    const valuesIn = (value: unknown) => new Set(JSON.stringify(value).match(/\d+/g));
    fc.assert(
      fc.property(spec, moves, (before, edits) => {
        let after: unknown;
        try {
          after = mapObject(ovens.oven("x", before), edits).spec;
        } catch (error) {
          expect(String(error)).toMatch(/already holds|not a map/);
          return;
        }
        expect(valuesIn(after)).toEqual(valuesIn(before));
      }),
      { ...SEED, numRuns: 2000 },
    );
  });

  test("reads every path as findings write it", () => {
    const key = fc.string({ unit: "grapheme-ascii" });
    fc.assert(
      fc.property(key, fc.array(fc.oneof(key, fc.nat())), (root, rest) => {
        expect(parsePathPattern(formatPath([root, ...rest]))).toEqual([root, ...rest]);
      }),
      SEED,
    );
  });

  test.each([
    ["", "is empty"],
    ["- a", "expected a map"],
    ["conversions: []", 'starts with "format: 1"'],
    ["format: 2", "newer pawl"],
    ["format: 1\nconversions: []", "at least one item"],
    [`${fileWith("{remove: a}")}---\nformat: 1`, "one document"],
    [`${fileWith("{remove: a}")}- {crd: ovens, steps: [{remove: b}]}`, "two items with the crd ovens"],
    [fileWith("{set: a, remove: a}"), "exactly one of"],
    [fileWith("{set: spec.a}"), "needs a value"],
    [fileWith("{move: spec.a}"), "to needs a field's path"],
    [fileWith("{move: spec.a, into: spec.b}"), '"into" has no meaning'],
    [fileWith("{move: 'spec.a[*]', to: spec.b}"), "same number of [*]"],
    [fileWith("{remove: spec..a}"), "needs a field's path"],
    [fileWith("{remove: /spec/a}"), "needs a field's path"],
    [fileWith("{set: spec.ports.*.name, value: a}"), "needs a field's path"],
    [fileWith("{remove: metadata.finalizers}"), "cannot be mapped"],
    [fileWith("{remove: metadata.labels.example.com/a}"), 'metadata.labels["example.com/a"]'],
  ])("in %j is refused", async (text, message) => {
    const error = await read(text).catch((reason: unknown) => reason);
    expect(error).toBeInstanceOf(InputError);
    expect((error as Error).message).toContain(message);
  });
});

describe("an object's arrival in the new version", () => {
  const arrive = async (object = ovens.oven("x", { image: "rye", heat: 1 }), steps: object[] = V1_TO_V2) =>
    arrivalOf(object, {
      crd: crdShape(ovens.crd([V2])),
      version: "v2",
      edits: await editsOf(JSON.stringify(steps).slice(1, -1)),
    });

  test("happens once", async () => {
    const { object, misfits } = await arrive();
    expect([object.spec, misfits]).toEqual([{ operand: { image: "rye" }, fan: 1 }, []]);
    const marked = withMetadata(object, { annotations: { [MIGRATED_ANNOTATION]: object.apiVersion } });
    expect((await arrive(marked)).object.spec).toEqual(object.spec);
  });

  test("names what would be lost and what would be refused, in the status too", async () => {
    const { misfits } = await arrive({ ...ovens.oven("x", { image: "rye" }), status: { age: 0 } }, [
      { remove: "spec.fan" },
    ]);
    expect(misfits.map(({ kind, path }) => `${kind} ${path}`)).toEqual([
      "lost spec.image",
      "lost status.age",
      "invalid spec.operand",
    ]);
  });

  test.each([
    [{ a: 1 }, { a: 1, added: 2 }, undefined],
    [{ a: { b: [1, 2] } }, { a: { b: [1] } }, ["a", "b", 1]],
    [{ a: false }, {}, ["a"]],
    [{ a: {} }, { a: [] }, ["a"]],
  ])("written as %j and stored as %j has lost %j", (wanted, stored, path) => {
    expect(firstLoss(wanted, stored)).toEqual(path);
  });

  test("starts from all that any version shows of it", () => {
    const whole = reunited({ a: 1, l: [{ x: 1 }, {}] }, { b: null, l: [{ y: 2 }, { y: 3 }] });
    expect(whole).toEqual({ a: 1, b: null, l: [{ x: 1, y: 2 }, { y: 3 }] });
  });
});
