import { InputError } from "../../../core/primitives/errors.js";
import { isJsonObject, isList, type JsonObject, valueAt } from "../../../core/primitives/json.js";
import { decodeText } from "../../../core/primitives/text.js";
import type { InputFile } from "../../../inputs/sources/input/files.js";
import { errorAt, type Located, partOf, textAt, typeNameOf } from "../../../inputs/sources/manifests.js";
import { parseYamlDocuments } from "../../../inputs/sources/yaml/documents.js";

/** A map in a service's file, whose readers name the line of what is wrong. A null counts as absent. */
export class Fields {
  readonly at: Located;
  readonly value: JsonObject;

  constructor(at: Located, what: string) {
    const value = at.value ?? {};
    if (!isJsonObject(value)) throw errorAt(at, [], `${what} must be a map, not ${typeNameOf(value)}`);
    this.at = at;
    this.value = value;
  }

  static inFile({ file, bytes }: InputFile): Fields {
    const [document, extra] = parseYamlDocuments(decodeText(bytes, file), file);
    if (!document) throw new InputError(`${file} is empty`);
    if (extra) throw new InputError("this file may hold only one document", { file, line: extra.line });
    return new Fields({ ...document, file }, "the file's content");
  }

  error(key: string, message: string): InputError {
    return errorAt(this.at, [key], message);
  }

  has(key: string): boolean {
    return (valueAt(this.value, key) ?? undefined) !== undefined;
  }

  part(key: string): Located {
    return partOf(this.at, [key], valueAt(this.value, key) ?? undefined);
  }

  only(known: readonly string[]): this {
    const other = Object.keys(this.value).find((key) => !known.includes(key));
    if (other !== undefined)
      throw this.error(other, `"${other}" has no meaning here; the keys are ${known.join(", ")}`);
    return this;
  }

  text(key: string): string | undefined {
    return textAt(this.at, [key], valueAt(this.value, key)) || undefined;
  }

  neededText(key: string): string {
    const text = this.text(key);
    if (text === undefined) throw this.error(key, `${key} is missing`);
    return text;
  }

  flag(key: string): boolean | undefined {
    const { value } = this.part(key);
    if (value === undefined || typeof value === "boolean") return value;
    throw this.error(key, `${key} must be true or false`);
  }

  number(key: string): number | undefined {
    const { value } = this.part(key);
    if (value === undefined || typeof value === "number") return value;
    throw this.error(key, `${key} must be a number`);
  }

  map(key: string): Fields {
    return new Fields(this.part(key), key);
  }

  /** As it is written; undefined if it is absent. */
  plain(key: string): JsonObject | undefined {
    return this.has(key) ? this.map(key).value : undefined;
  }

  items(key: string): Located[] {
    const { value = [] } = this.part(key);
    if (!isList(value)) throw this.error(key, `${key} must be a list, not ${typeNameOf(value)}`);
    return value.map((item, index) => partOf(this.at, [key, index], item));
  }

  maps(key: string): Fields[] {
    return this.items(key).map((item) => new Fields(item, `each of ${key}`));
  }

  texts(key: string): string[] | undefined {
    return this.has(key) ? this.items(key).map(({ value }, index) => textAt(this.at, [key, index], value)) : undefined;
  }

  /** A list of maps that differ in these keys, and of which there is at least one. */
  distinctMaps(key: string, ...identities: string[]): Fields[] {
    const maps = this.maps(key);
    if (maps.length === 0) throw this.error(key, `${key} must be a list with at least one item`);
    for (const identity of identities) {
      const names = maps.map((map) => map.neededText(identity));
      const repeated = maps.find((_, index) => names.indexOf(names[index] ?? "") < index);
      if (repeated) throw repeated.error(identity, `two of the ${key} have the ${identity} ${repeated.text(identity)}`);
    }
    return maps;
  }
}
