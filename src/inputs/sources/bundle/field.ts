import type { KubeObject } from "../../../core/k8s/object.js";
import { formatPath, type InputError, type Origin } from "../../../core/primitives/index.js";
import { type FieldPath, isJsonObject, isList, type JsonObject, valueAt } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import { errorAt, type Located, mapAt, textAt, typeNameOf } from "../manifests.js";

/** A place in a document. Its readers take null for absent, as Go does, and refuse a value of another type. */
export class Field {
  readonly value: unknown;
  readonly #document: Located;
  readonly #path: FieldPath;

  constructor(document: Located, path: FieldPath = [], value = valueAt(document.value, ...path)) {
    this.value = value ?? undefined;
    this.#document = document;
    this.#path = path;
  }

  get origin(): Origin {
    return { file: this.#document.file, line: this.lineOf([]) };
  }

  lineOf(path: FieldPath): number {
    return this.#document.lineOf([...this.#path, ...path]);
  }

  /** The message follows the field's path: `is missing`. */
  error(message: string): InputError {
    return errorAt(this.#document, this.#path, `${formatPath(this.#path) || "this document"} ${message}`);
  }

  at(...keys: readonly string[]): Field {
    return keys.reduce<Field>(
      (parent, key) => new Field(this.#document, [...parent.#path, key], valueAt(parent.map(), key) ?? null),
      this,
    );
  }

  map(): JsonObject {
    if (this.#path.length === 0 && !isJsonObject(this.value)) throw this.#wrongType("a map");
    return mapAt(this.#document, this.#path, this.value);
  }

  items(): Field[] {
    if (this.value === undefined) return [];
    if (!isList(this.value)) throw this.#wrongType("a list");
    return this.value.map((item, index) => new Field(this.#document, [...this.#path, index], item));
  }

  text(): string {
    return textAt(this.#document, this.#path, this.value);
  }

  requiredText(): string {
    if (this.text() === "") throw this.error("is missing");
    return this.text();
  }

  texts(): string[] {
    const { value } = this;
    if (isList(value) && value.every((item) => typeof item === "string")) return [...value];
    return this.items().map((item) => item.text());
  }

  textMap(): Record<string, string> {
    return Object.fromEntries(Object.keys(this.map()).map((key) => [key, this.at(key).text()]));
  }

  flag(): boolean {
    if (this.value !== undefined && typeof this.value !== "boolean") throw this.#wrongType("true or false");
    return this.value === true;
  }

  /** Undefined for 0 too, which is how Go writes a port that is not set. */
  port(): number | undefined {
    const { value = 0 } = this;
    if (typeof value !== "number") throw this.#wrongType("a port number");
    if (!Number.isInteger(value) || value < 0 || value > 65_535) throw this.error("must be a port from 1 to 65535");
    return value || undefined;
  }

  /** An object made from this field. `parts` tell which of its fields are copies, and of what; the first match counts. */
  yields(object: KubeObject, parts: readonly (readonly [FieldPath, Field])[] = []): Manifest {
    const lineOf = (path: FieldPath): number => {
      const part = parts.find(([prefix]) => prefix.every((segment, index) => segment === path[index]));
      return part ? part[1].lineOf(path.slice(part[0].length)) : this.lineOf([]);
    };
    return { object, origin: this.origin, lineOf };
  }

  #wrongType(expected: string): InputError {
    return this.error(`must be ${expected}, not ${typeNameOf(this.value ?? null)}`);
  }
}
