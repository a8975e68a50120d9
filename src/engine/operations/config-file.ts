import { WAIVABLE_NAMES } from "../../core/checks/rules.js";
import { parseWaiver, validWaiver, type Waiver } from "../../core/checks/waivers.js";
import { InputError } from "../../core/primitives/errors.js";
import { type FieldPath, isJsonObject, isList, type JsonObject } from "../../core/primitives/json.js";
import { decodeText } from "../../core/primitives/text.js";
import { listed } from "../../core/primitives/wording.js";
import { readInputFile } from "../../inputs/sources/input/files.js";
import { errorAt, type Located, textAt, typeNameOf } from "../../inputs/sources/manifests.js";
import { parseYamlDocuments } from "../../inputs/sources/yaml/documents.js";

const FORMAT_VERSION = 1;

export interface Config {
  waivers: Waiver[];
}

/** A misspelt `object` would widen a waiver to every object, so no unknown key is let through. */
function fieldsAt(at: Located, path: FieldPath, value: unknown, known: readonly string[]): JsonObject {
  const keys = listed(known, known.length);
  if (!isJsonObject(value)) throw errorAt(at, path, `expected a map with ${keys}, but found ${typeNameOf(value)}`);
  const stray = Object.keys(value).find((key) => !known.includes(key));
  if (stray !== undefined) throw errorAt(at, [...path, stray], `unknown key "${stray}"; the keys here are ${keys}`);
  return value;
}

function waiverAt(at: Located, path: FieldPath, value: unknown): Waiver {
  const origin = { file: at.file, line: at.lineOf(path) };
  if (typeof value === "string") return parseWaiver(value, WAIVABLE_NAMES, origin);
  const fields = fieldsAt(at, path, value, ["rule", "object", "reason"]);
  const text = (key: string): string => textAt(at, [...path, key], fields[key]).trim();
  if (text("rule") === "") throw errorAt(at, path, "this waiver names no rule");
  const waiver = {
    rule: text("rule"),
    ...("object" in fields && { object: text("object") }),
    ...(text("reason") && { reason: text("reason") }),
  };
  return validWaiver(waiver, WAIVABLE_NAMES, origin);
}

/** Reads the file of `--config`. */
export async function readConfig(file: string): Promise<Config> {
  const [first, second] = parseYamlDocuments(decodeText((await readInputFile(file)).bytes, file), file);
  if (!first) throw new InputError(`${file} is empty; a config file starts with "version: ${FORMAT_VERSION}"`);
  if (second) throw new InputError("a config file holds one document", { file, line: second.line });
  const at = { ...first, file };
  // Before the keys, since a later format may have others.
  if (isJsonObject(at.value) && String(at.value.version) !== String(FORMAT_VERSION)) {
    const problem = "version" in at.value ? "this pawl reads only" : "a config file needs";
    throw errorAt(at, ["version"], `${problem} "version: ${FORMAT_VERSION}"`);
  }
  const allow = fieldsAt(at, [], at.value, ["version", "allow"]).allow ?? [];
  if (!isList(allow)) throw errorAt(at, ["allow"], `allow must be a list, not ${typeNameOf(allow)}`);
  return { waivers: allow.map((value, index) => waiverAt(at, ["allow", index], value)) };
}
