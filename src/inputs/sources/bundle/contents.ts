import { CSV, OLM_GROUP } from "../../../core/k8s/kinds.js";
import { groupOf, type Ref, refOf } from "../../../core/k8s/object.js";
import { formatOrigin, InputError, type Origin } from "../../../core/primitives/index.js";
import { isJsonObject, objectAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import type { Finding } from "../../../core/release/finding.js";
import type { Manifest } from "../../../core/release/release.js";
import { errorAt, type Located, manifestOf } from "../manifests.js";
import { Field } from "./field.js";
import { usualVersionOf } from "./usual-versions.js";

export const CSV_KIND = CSV.kind;

/** A bundle's manifests, told apart. */
export interface BundleContents {
  csv: Field;
  /** The CRDs and other objects beside the CSV. */
  shipped: Manifest[];
  notes: Finding[];
}

/** By its kind alone, as OLM goes: published CSVs have a wrong `apiVersion`, or none. */
export function isCsv({ value }: Located): boolean {
  return stringAt(value, "kind") === CSV_KIND;
}

/** Documents that hold a CSV are a bundle, unless they also set up OLM to run it. */
export function isBundle(documents: readonly Located[]): boolean {
  const setsUpOlm = ({ value }: Located): boolean =>
    stringAt(value, "kind") === "OperatorGroup" && groupOf(stringAt(value, "apiVersion") ?? "") === OLM_GROUP;
  return documents.some(isCsv) && !documents.some(setsUpOlm);
}

export function isPackageFile({ value }: Located): boolean {
  return stringAt(value, "packageName") !== undefined && valueAt(value, "kind") === undefined;
}

/** A finding about the bundle as a whole. */
export function bundleNote(csv: Field, origin: Origin, note: Omit<Finding, "object" | "origin">): Finding {
  const object: Ref = { ...CSV, name: csv.at("metadata", "name").text() };
  return { ...note, object, origin };
}

function shippedOf(document: Located): { manifest: Manifest; note?: Finding } {
  const { value } = document;
  const apiVersion = usualVersionOf(stringAt(value, "kind") ?? "");
  if (!isJsonObject(value) || (value.apiVersion ?? "") !== "" || !apiVersion) return { manifest: manifestOf(document) };
  const manifest = manifestOf({ ...document, value: { ...value, apiVersion } });
  const note: Finding = {
    rule: "api-version-assumed",
    severity: "info",
    object: refOf(manifest.object),
    message: `has no apiVersion, and is taken as ${apiVersion}`,
    remedy: `Add "apiVersion: ${apiVersion}" to it.`,
    origin: manifest.origin,
  };
  return { manifest, note };
}

export function contentsOf(name: string, documents: readonly Located[]): BundleContents {
  const [first, second] = documents.filter(isCsv);
  if (!first) throw new InputError(`${name} is laid out as an OLM bundle, but holds no ${CSV_KIND}`);
  if (second) throw errorAt(second, [], `a bundle has one ${CSV_KIND}; the first is at ${formatOrigin(first)}`);
  const csv = new Field(first);
  csv.at("metadata", "name").requiredText();
  const strategy = csv.at("spec", "install", "strategy");
  if (strategy.requiredText() !== "deployment") throw strategy.error('must be "deployment"');
  // Old bundles keep their package file or their annotations among the manifests.
  const isMetadata = (document: Located): boolean =>
    isPackageFile(document) ||
    (objectAt(document.value, "annotations") !== undefined && !stringAt(document.value, "kind"));
  const read = documents.filter((each) => each !== first && !isMetadata(each)).map(shippedOf);
  return { csv, shipped: read.map(({ manifest }) => manifest), notes: read.flatMap(({ note }) => note ?? []) };
}
