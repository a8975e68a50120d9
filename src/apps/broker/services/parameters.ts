import { Ajv, type ErrorObject, type Options, type ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import draft4 from "ajv-draft-04";
import formats from "ajv-formats";
import { RE2JS } from "re2js";
import { listed, messageOf, shortened } from "../../../core/primitives/index.js";
import { isJsonObject, type JsonObject, stringAt, valueAt } from "../../../core/primitives/json.js";
import { errorAt, type Located } from "../../../inputs/sources/manifests.js";
import { marksSecret } from "./secret-parameters.js";

const DRAFT_4 = "http://json-schema.org/draft-04/schema#";
const MAX_SCHEMA_BYTES = 64_000;

/** RE2 takes linear time on any caller's text. Only a pattern that it lacks the syntax for goes to JavaScript's engine. */
function patternOf(source: string): { test: (text: string) => boolean; toString: () => string } {
  try {
    const compiled = RE2JS.compile(RE2JS.translateRegExp(source));
    return { test: (text) => compiled.test(text), toString: () => source };
  } catch {
    return new RegExp(source);
  }
}

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  ownProperties: true,
  addUsedSchema: false,
  logger: false,
  code: { regExp: Object.assign(patternOf, { code: "patternOf" }) },
};

type Compiler = Pick<Ajv, "compile">;

const DRAFTS: [pattern: RegExp, make: (options: Options) => Compiler][] = [
  [/draft-04/, (options) => new draft4.default(options)],
  [/draft-0[67]/, (options) => new Ajv(options)],
  [/2019-09/, (options) => new Ajv2019(options)],
  [/2020-12/, (options) => new Ajv2020(options)],
];

const compilers = new Map<unknown, Compiler>();

function compilerFor(draft: string): Compiler | undefined {
  const make = DRAFTS.find(([pattern]) => pattern.test(draft))?.[1];
  if (make && !compilers.has(make))
    compilers.set(make, formats.default(make({ ...OPTIONS, useDefaults: true }) as Ajv));
  return compilers.get(make);
}

/** It names the place and the rule, and never the value, which may be a password. */
function complaintOf({ instancePath, keyword, params, message }: ErrorObject): string {
  const place = `parameters${instancePath.replaceAll("/", ".")}`;
  if (keyword === "additionalProperties") return `${place}.${stringAt(params, "additionalProperty")} is not allowed`;
  if (keyword === "enum") return `${place} must be one of ${JSON.stringify(valueAt(params, "allowedValues"))}`;
  return `${place} ${message}`;
}

/** One of a plan's JSON Schemas. */
export class ParameterSchema {
  /** As the catalog shows it. */
  readonly schema: JsonObject;
  readonly #validate: ValidateFunction;

  constructor(at: Located) {
    if (!isJsonObject(at.value)) throw errorAt(at, [], "a schema must be a map");
    this.schema = { $schema: DRAFT_4, ...at.value };
    const { $schema: draft, ...rest } = this.schema;
    const compiler = compilerFor(String(draft));
    if (!compiler) throw errorAt(at, ["$schema"], "$schema must name JSON Schema draft 4, 6, 7, 2019-09 or 2020-12");
    try {
      if (Buffer.byteLength(JSON.stringify(this.schema)) > MAX_SCHEMA_BYTES) throw new Error("it is larger than 64 kB");
      this.#validate = compiler.compile({ ...rest, $async: false });
    } catch (error) {
      throw errorAt(at, [], `this schema cannot be used: ${messageOf(error)}`);
    }
  }

  declares(name: string): boolean {
    return valueAt(this.schema, "properties", name) !== undefined;
  }

  allows(name: string): boolean {
    return this.declares(name) || this.schema.additionalProperties !== false || "patternProperties" in this.schema;
  }

  isSecret(name: string): boolean {
    return marksSecret(this.schema, name, patternOf);
  }

  /** The parameters with their defaults, or what is wrong with them. */
  check(parameters: JsonObject): { settings: JsonObject } | { complaint: string } {
    const settings = structuredClone(parameters);
    if (this.#validate(settings)) return { settings };
    const complaints = (this.#validate.errors ?? []).map((error) => shortened(complaintOf(error), 300));
    return { complaint: listed([...new Set(complaints)], 5) };
  }
}

/** For a plan that has no schema, so that a caller's parameter is never silently ignored. */
export function noParameters(at: Located): ParameterSchema {
  return new ParameterSchema({ ...at, value: { type: "object", additionalProperties: false } });
}
