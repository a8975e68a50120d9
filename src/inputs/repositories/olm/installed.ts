import type { JsonObject } from "../../../core/primitives/json.js";
import type { Operator } from "./catalog.js";
import { fieldOf, traitsOfCsv } from "./properties.js";

/** An installed operator for the resolver, where no catalog has its bundle any more. Throws an `InputError`. */
export function operatorOfCsv(csv: JsonObject, packageName: string): Operator {
  const field = fieldOf(csv, `the ClusterServiceVersion of ${packageName}`);
  const [name, version] = [field.at("metadata", "name").requiredText(), field.at("spec", "version").text()];
  return { name, packageName, version, ...traitsOfCsv(field) };
}
