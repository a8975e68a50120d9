import {
  isJsonObject,
  type JsonObject,
  objectAt,
  objectsAt,
  stringAt,
  stringsAt,
  valueAt,
} from "../primitives/json.js";

function boundAt(source: JsonObject, keyword: string): number | undefined {
  const value = source[keyword];
  return typeof value === "number" || typeof value === "bigint" ? Number(value) : undefined;
}

function nodeOf(source: unknown): SchemaNode | undefined {
  return isJsonObject(source) ? new SchemaNode(source) : undefined;
}

function nodesAt(source: JsonObject, keyword: string): SchemaNode[] {
  return objectsAt(source, keyword).map((member) => new SchemaNode(member));
}

const BOUNDS = [
  "minimum",
  "maximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "minProperties",
  "maxProperties",
] as const;

export type Bounds = Record<(typeof BOUNDS)[number], number | undefined>;

/** One level of an OpenAPI schema. Properties are read on first use: an object meets little of a large CRD. */
export class SchemaNode {
  readonly source: JsonObject;
  readonly type: string | undefined;
  readonly format: string | undefined;
  readonly pattern: string | undefined;
  readonly nullable: boolean;
  readonly intOrString: boolean;
  readonly preservesUnknown: boolean;
  readonly embedsResource: boolean;
  /** Undefined for a `null` default too, which the server ignores. */
  readonly default: unknown;
  readonly enum: readonly unknown[];
  readonly required: readonly string[];
  readonly bounds: Bounds;
  readonly listType: string | undefined;
  readonly listKeys: readonly string[];
  readonly rules: readonly JsonObject[];
  readonly items: SchemaNode | undefined;
  /** `additionalProperties`, where it is a schema. */
  readonly values: SchemaNode | undefined;
  readonly allOf: readonly SchemaNode[];
  readonly anyOf: readonly SchemaNode[];
  readonly oneOf: readonly SchemaNode[];
  readonly not: SchemaNode | undefined;
  readonly #declared: JsonObject;
  readonly #properties = new Map<string, SchemaNode>();
  #defaulted: string[] | undefined;

  constructor(source: JsonObject) {
    this.source = source;
    this.type = stringAt(source, "type") || undefined;
    this.format = stringAt(source, "format") || undefined;
    this.pattern = stringAt(source, "pattern") || undefined;
    this.nullable = source.nullable === true;
    this.intOrString = source["x-kubernetes-int-or-string"] === true;
    this.preservesUnknown = source["x-kubernetes-preserve-unknown-fields"] === true;
    this.embedsResource = source["x-kubernetes-embedded-resource"] === true;
    this.default = source.default ?? undefined;
    this.enum = Array.isArray(source.enum) ? source.enum : [];
    this.required = stringsAt(source, "required");
    this.bounds = Object.fromEntries(BOUNDS.map((keyword) => [keyword, boundAt(source, keyword)])) as Bounds;
    this.listType = stringAt(source, "x-kubernetes-list-type");
    this.listKeys = stringsAt(source, "x-kubernetes-list-map-keys");
    this.rules = objectsAt(source, "x-kubernetes-validations");
    this.items = nodeOf(source.items);
    this.values = nodeOf(source.additionalProperties);
    this.allOf = nodesAt(source, "allOf");
    this.anyOf = nodesAt(source, "anyOf");
    this.oneOf = nodesAt(source, "oneOf");
    this.not = nodeOf(source.not);
    this.#declared = objectAt(source, "properties") ?? {};
  }

  property(name: string): SchemaNode | undefined {
    const known = this.#properties.get(name);
    if (known || !Object.hasOwn(this.#declared, name)) return known;
    const node = nodeOf(this.#declared[name]) ?? new SchemaNode({});
    this.#properties.set(name, node);
    return node;
  }

  /** The schema of the value under a key, be this an object with properties or a map. */
  field(name: string): SchemaNode | undefined {
    return this.property(name) ?? this.values;
  }

  get propertyNames(): string[] {
    return Object.keys(this.#declared);
  }

  /** The names of the properties that have a default. */
  get defaulted(): readonly string[] {
    this.#defaulted ??= this.propertyNames.filter((name) => valueAt(this.#declared, name, "default") != null);
    return this.#defaulted;
  }
}
