import { compareSemver } from "../../../../core/primitives/index.js";
import { isJsonObject, isList } from "../../../../core/primitives/json.js";
import { BuiltMap } from "../../../../core/schema/cel/built-map.js";
import { compileWith } from "../../../../core/schema/cel/compile.js";
import { readSemver } from "../../../../core/schema/cel/library/semver.js";
import { EvaluationError, fail, meter, Unevaluable, type Value } from "../../../../core/schema/cel/values.js";
import type { Operator, Property } from "../catalog.js";
import type { CelTest } from "./requirement.js";

/** OLM decodes properties as plain JSON, so every number is a double. */
function valueOf(json: unknown): Value {
  if (isList(json)) return json.map(valueOf);
  if (isJsonObject(json)) return new BuiltMap(Object.entries(json).map(([key, value]) => [key, valueOf(value)]));
  return typeof json === "bigint" ? Number(json) : ((json ?? null) as Value);
}

function propertiesOf({ packageName, version, provides, requires, properties = [] }: Operator): Property[] {
  const required = requires.flatMap((each): Property[] => {
    if (each.type === "api") return [{ type: "olm.gvk.required", value: each.api }];
    if (each.type !== "package") return [];
    return [{ type: "olm.package.required", value: { packageName: each.packageName, versionRange: each.range } }];
  });
  const apis = provides.map((value) => ({ type: "olm.gvk", value }));
  return [{ type: "olm.package", value: { packageName, version } }, ...apis, ...required, ...properties];
}

function semverCompare(operands: Value[]): Value {
  const [a, b] = operands.map((text) => (typeof text === "string" ? readSemver(text, true) : undefined));
  return a && b && operands.length === 2 ? BigInt(compareSemver(a, b)) : fail("semver_compare takes two versions");
}

const DIALECT = { variables: ["properties"], functions: new Map([["semver_compare", semverCompare]]) };

/** A rule that fails on a bundle does not hold for it, as in OLM. `onDefect` is told of one that cannot run at all. */
export function celTest(onDefect: (rule: string, why: string) => void): CelTest {
  const programs = new Map<string, ReturnType<typeof compileWith>>();
  return (rule, operator) => {
    try {
      const program = programs.get(rule) ?? compileWith(rule, DIALECT);
      programs.set(rule, program);
      meter.startObject();
      meter.startExpression();
      return program([valueOf(propertiesOf(operator))]) === true;
    } catch (error) {
      if (error instanceof Unevaluable || error instanceof RangeError) onDefect(rule, error.message);
      else if (!(error instanceof EvaluationError)) throw error;
      return false;
    }
  };
}
