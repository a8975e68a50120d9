import { parseDurationFormat } from "../../primitives/index.js";
import { isJsonObject, isList, type JsonObject, jsonEqual, objectAt, valueAt } from "../../primitives/json.js";
import { identityOf, itemKeyOf } from "../correlation.js";
import { isInteger } from "../keywords.js";
import { SchemaNode } from "../schema-node.js";
import { parseDate } from "../time.js";
import { equals, includes, type ListType, listTypes } from "./comparison.js";
import { timestampOf } from "./library/time.js";
import {
  Boxed,
  EvaluationError,
  kindOf,
  Mapping,
  meter,
  NoOverload,
  sound,
  Unevaluable,
  type Value,
} from "./values.js";

const ESCAPES: Record<string, string> = { underscores: "__", dot: ".", dash: "-", slash: "/" };

/** `a__dash__b` is the property `a-b`, and `__namespace__` is `namespace`. */
function unescaped(name: string): string {
  if (!name.includes("__")) return name;
  return name.replace(/__([a-z]+)__/g, (_, word: string) => (valueAt(ESCAPES, word) as string | undefined) ?? word);
}

const TEXT = { type: "string" };
const resourceNodes = new WeakMap<SchemaNode, SchemaNode>();

/** A rule sees these fields of a resource, whether or not they are declared, and no more of its `metadata`. */
function resourceNode(node: SchemaNode): SchemaNode {
  let complete = resourceNodes.get(node);
  if (!complete) {
    const metadata = { type: "object", properties: { name: TEXT, generateName: TEXT } };
    const properties = { ...objectAt(node.source, "properties"), apiVersion: TEXT, kind: TEXT, metadata };
    complete = new SchemaNode({ type: "object", properties });
    resourceNodes.set(node, complete);
  }
  return complete;
}

/** Converts fields as they are read: a rule looks at little of an object. */
class TypedObject extends Mapping {
  readonly json: JsonObject;
  readonly #node: SchemaNode;
  readonly #converted = new Map<string, Value>();

  constructor(json: JsonObject, node: SchemaNode) {
    super();
    this.json = json;
    this.#node = node;
  }

  get size(): number {
    return this.keys().length;
  }

  keys(): string[] {
    const keys = Object.keys(this.json).filter((key) => this.json[key] !== undefined);
    meter.charge(keys.length / 10);
    return keys;
  }

  get(key: Value): Value | undefined {
    if (typeof key !== "string") throw new NoOverload(`${kindOf(key)} as a key`);
    if (this.#node.values) return this.#field(key, this.#node.values);
    const name = unescaped(key);
    const node = this.#node.property(name);
    if (!node) throw new Unevaluable(`it reads the field ${name}, which the schema does not declare`);
    // A property that is null counts as absent, unlike a value in a map.
    return this.json[name] === null ? undefined : this.#field(name, node);
  }

  equals(other: Mapping): boolean {
    return this.keys().every((key) => {
      const node = this.#node.field(key);
      if (other instanceof TypedObject && !(node?.type || node?.intOrString)) {
        // The server overlooks an unknown field that the other object lacks.
        return !Object.hasOwn(other.json, key) || jsonEqual(this.json[key], other.json[key]);
      }
      const theirs = other instanceof TypedObject ? other.#field(key, other.#node.field(key)) : other.get(key);
      return theirs !== undefined && equals(this.#field(key, node) ?? null, theirs);
    });
  }

  #field(name: string, node: SchemaNode | undefined): Value | undefined {
    const json = valueAt(this.json, name);
    if (json === undefined || node === undefined) return undefined;
    if (!isList(json)) return typedValue(json, node);
    const list = this.#converted.get(name) ?? typedValue(json, node);
    this.#converted.set(name, list);
    return list;
  }
}

/** A value without a type. A rule can do no more than compare what holds it. */
class Untyped extends Mapping {
  readonly size = 0;
  readonly #json: unknown;

  constructor(json: unknown) {
    super();
    this.#json = json;
  }

  keys(): never {
    throw new Unevaluable("it reads a value that has no type in the schema");
  }

  get(): never {
    return this.keys();
  }

  equals(other: Mapping): boolean {
    return other instanceof Untyped ? jsonEqual(this.#json, other.#json) : this.keys();
  }
}

function membership(list: Value[]): (value: Value) => boolean {
  const texts = new Set(list.filter((item) => typeof item === "string" || typeof item === "bigint").map(identityOf));
  return (value) =>
    typeof value === "string" || typeof value === "bigint" ? texts.has(identityOf(value)) : includes(list, value);
}

/** The server looks a converted item up among the unconverted ones, so it finds none that conversion changes. */
function isFindable(item: Value): boolean {
  if (item instanceof Uint8Array) throw new EvaluationError("a set of bytes cannot be compared");
  return !(item instanceof Boxed) && !(typeof item === "number" && isInteger(item));
}

const SET: ListType = {
  equals(left, right) {
    const isPresent = membership(left);
    return right.every((item) => isFindable(item) && isPresent(item));
  },
  join(left, right) {
    const isPresent = membership(left);
    return [...left, ...right.filter((item, index) => !isPresent(item) && right.indexOf(item) === index)];
  },
};

function mapListType(keys: readonly string[]): ListType {
  const keyOf = (item: Value): string =>
    itemKeyOf(sound(item) instanceof TypedObject && (item as TypedObject).json, keys);
  const byKey = (items: Value[]): Map<string, Value> => new Map(items.map((item) => [keyOf(item), item]));
  return {
    equals(left, right) {
      const ours = byKey(left);
      return right.every((item) => equals(ours.get(keyOf(item)) ?? null, item));
    },
    join: (left, right) => [...byKey([...left, ...right]).values()],
  };
}

function typedList(json: unknown[], node: SchemaNode, items: SchemaNode): Value {
  const isTyped = items.type !== undefined || items.intOrString;
  const list = json.map((item) => (isTyped || item === null ? typedValue(item, items) : new Untyped(item)));
  if (node.listType === "set") listTypes.set(list, SET);
  if (node.listType === "map") listTypes.set(list, mapListType(node.listKeys));
  return list;
}

function typedString(text: string, format: string | undefined): Value | undefined {
  switch (format) {
    case "duration": {
      const nanos = parseDurationFormat(text);
      return nanos === undefined ? undefined : new Boxed("duration", nanos);
    }
    case "date": {
      const nanos = parseDate(text);
      return nanos === undefined ? undefined : new Boxed("timestamp", { nanos, zone: "Z" });
    }
    case "date-time":
      return timestampOf(text);
    case "byte":
      // The format asks for the standard alphabet, and yet the server decodes the one for URLs.
      return text.length % 4 === 0 && /^[\w-]*={0,2}$/.test(text) ? Buffer.from(text, "base64url") : undefined;
    default:
      return text;
  }
}

function converted(json: unknown, node: SchemaNode): Value | undefined {
  if (json !== null && !node.intOrString) return convertedTo(node.type, json, node);
  meter.sawDynamic = true;
  if (json === null) return node.nullable ? null : undefined;
  return typeof json === "string" ? json : convertedTo("integer", json, node);
}

function convertedTo(type: string | undefined, json: unknown, node: SchemaNode): Value | undefined {
  switch (type) {
    case "object":
      return isJsonObject(json) ? new TypedObject(json, node.embedsResource ? resourceNode(node) : node) : undefined;
    case "array":
      return isList(json) && node.items ? typedList(json, node, node.items) : undefined;
    case "string":
      return typeof json === "string" ? typedString(json, node.format) : undefined;
    case "integer":
      return isInteger(json) ? BigInt(json) : undefined;
    case "number":
      return typeof json === "number" || typeof json === "bigint" ? Number(json) : undefined;
    case "boolean":
      return typeof json === "boolean" ? json : undefined;
    default:
      throw new Unevaluable("it reads a value that has no type in the schema");
  }
}

/** The value as a rule sees it. One that does not fit its schema is an error, once it is used. */
export function typedValue(json: unknown, node: SchemaNode, isRoot = false): Value {
  const value = converted(json, isRoot ? resourceNode(node) : node);
  return value === undefined
    ? new EvaluationError(`invalid data, expected ${node.format ?? node.type ?? "int or string"}`)
    : value;
}
