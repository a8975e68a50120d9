import { describe, expect, test } from "vitest";
import { jsonEqual } from "../../../src/core/primitives/json.js";
import { stringifyJson } from "../../../src/core/primitives/json-text.js";
import type { CustomResourceSchema } from "../../../src/core/schema/custom-resource-schema.js";
import { FORMAT_SAMPLES } from "./format-samples.js";
import { edited, generateSchemas, valueFor } from "./generate.js";
import { Random, SEEDS } from "./random.js";
import { list, object } from "./schemas.js";
import { type Answer, useServer } from "./server.js";

const newCrd = useServer();
const COMBINATIONS = new Set(["allOf", "anyOf", "oneOf", "not"]);

const distinct = (texts: string[]) => [...new Set(texts)].sort();
const content = (whole: any) => ({ ...whole, metadata: null });
const decoded = (schema: CustomResourceSchema, given: any) => schema.withDefaults(schema.prune(given).object);

/** The server gives no field for a failed combination, nor for its note that it skipped the rules. */
function refusedFields({ causes }: Answer): string[] {
  const placed = causes.filter(({ field }) => field !== "" && field !== "<nil>");
  return distinct(placed.map(({ field }) => field.replace(/\[([^\]]*)\]/g, ".$1")));
}

/** Undefined if both take the object and make the same of it, or both refuse it for the same fields. */
async function disagreement(schema: CustomResourceSchema, given: any, answer: Answer, old?: any) {
  const ours = decoded(schema, given);
  const { violations, unevaluated } = await schema.validate(ours, { old });
  const fields = distinct(
    violations.filter(({ keyword }) => !COMBINATIONS.has(keyword)).map(({ path }) => path.join(".")),
  );
  const skipsRules = answer.causes.some(({ message }) => message.includes("rules were not checked"));
  const agrees = answer.object
    ? violations.length + unevaluated.length === 0 && jsonEqual(content(ours), content(answer.object))
    : violations.length > 0 &&
      (answer.causes[0]?.reason === "BadRequest" ||
        (jsonEqual(fields, refusedFields(answer)) && (skipsRules || unevaluated.length === 0)));
  if (agrees) return undefined;
  const server = answer.object ? content(answer.object) : answer.causes;
  return { given: content(given), old: old && content(old), ours: content(ours), violations, unevaluated, server };
}

function expectAgreement(outcomes: { answer: Answer; problem: object | undefined; schema?: object }[]) {
  const problems = outcomes
    .filter(({ problem }) => problem)
    .map(({ problem, schema }) => stringifyJson({ schema, ...problem }));
  expect(problems.sort((a, b) => a.length - b.length).slice(0, 4), `${problems.length} disagree`).toEqual([]);
  // A generator that drifted to one verdict would test nothing.
  const accepted = outcomes.filter(({ answer }) => answer.object).length / outcomes.length;
  expect(accepted).toBeGreaterThan(0.2);
  expect(accepted).toBeLessThan(0.8);
}

describe.each(SEEDS)("with seed %i", (seed) => {
  test("a create is pruned, defaulted and validated as on the server", async () => {
    const random = new Random(seed);
    const schemas = await generateSchemas(random, 100);
    const crd = newCrd();
    const local = await crd.define(object(schemas));
    const cases = Object.entries(schemas).flatMap(([name, schema]) =>
      random.times(6, () => ({ schema, given: crd.probe({ [name]: valueFor(random, schema) }) })),
    );
    const outcomes = cases.map(async ({ schema, given }) => {
      const answer = await crd.create(given);
      return { schema, answer, problem: await disagreement(local, given, answer) };
    });
    expectAgreement(await Promise.all(outcomes));
  });

  test("a stored object is read, and its updates ratchet, as on the server", async () => {
    const random = new Random(-seed);
    const schemas = await generateSchemas(random, 60);
    const crd = newCrd();
    const names = Object.keys(schemas).flatMap((name) => [name, name]);
    const stored = await crd.store(
      names.map((name, index) =>
        crd.probe({ [name]: { v: valueFor(random, schemas[name].properties.v) } }, `p${index}`),
      ),
    );
    const local = await crd.define(object(schemas));
    const edits = names.map((name, index) => random.times(4, () => edited(random, stored[index][name], schemas[name])));
    const outcomes = names.map(async (name, index) => {
      const old = decoded(local, stored[index]);
      const schema = schemas[name];
      expect(content(await crd.read(old.metadata.name)), stringifyJson([schema, stored[index][name]])).toEqual(
        content(old),
      );
      const updates = edits[index]!.map(async (value) => {
        const given = { ...old, [name]: value };
        const answer = await crd.update(given);
        return { schema, answer, problem: await disagreement(local, given, answer, old) };
      });
      return Promise.all(updates);
    });
    expectAgreement((await Promise.all(outcomes)).flat());
  });

  test("every format takes the strings that it takes on the server", async () => {
    const random = new Random(seed);
    const crd = newCrd();
    const formats = Object.keys(FORMAT_SAMPLES);
    const local = await crd.define(
      object(Object.fromEntries(formats.map((format) => [format, list({ type: "string", format })]))),
    );
    for (const [format, samples] of Object.entries(FORMAT_SAMPLES)) {
      const texts = [...samples, "", ...random.times(100, () => random.misspell(random.pick(samples)))];
      const given = crd.probe({ [format]: texts });
      const theirs = refusedFields(await crd.create(given)).map((field) => texts[Number(field.split(".")[1])]!);
      const ours = (await local.validate(given)).violations.map(({ value }) => value as string);
      expect.soft(distinct(ours), format).toEqual(distinct(theirs));
      expect
        .soft(
          theirs.filter((text) => samples.includes(text)),
          format,
        )
        .toEqual([]);
    }
  });
});
