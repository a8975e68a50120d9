import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { InputError } from "../../../core/primitives/index.js";
import { isList } from "../../../core/primitives/json.js";
import type { Finding } from "../../../core/release/finding.js";
import type { BundleInfo, Manifest, RequiredApi } from "../../../core/release/release.js";
import { manifestOf } from "../manifests.js";
import { parseYamlDocuments } from "../yaml/documents.js";
import { type BundleContents, bundleNote } from "./contents.js";
import type { Field } from "./field.js";
import { requiredApiOf } from "./metadata.js";

function ownedCrds({ csv, shipped }: BundleContents): string[] {
  const present = new Set(
    shipped.filter(({ object }) => isKind(object, CRD)).map(({ object }) => object.metadata.name),
  );
  const names = csv
    .at("spec", "customresourcedefinitions", "owned")
    .items()
    .map((item) => item.at("name"));
  const absent = names.find((name) => !present.has(name.requiredText()));
  if (absent) throw absent.error(`names the CRD ${absent.text()}, which is not in the bundle`);
  return [...new Set(names.map((name) => name.text()))];
}

function requiredApis(spec: Field): RequiredApi[] {
  const crds = spec.at("customresourcedefinitions", "required").items();
  const others = [...spec.at("apiservicedefinitions", "required").items(), ...spec.at("nativeAPIs").items()];
  return [
    ...crds.map((item) => requiredApiOf(item, item.at("name").requiredText().split(".").slice(1).join("."))),
    ...others.map((item) => requiredApiOf(item)),
  ];
}

/** Examples are not installed, so one that cannot be read is only left out. */
function readExamples(csv: Field): { examples: Manifest[]; notes: Finding[] } {
  const annotation = csv.at("metadata", "annotations", "alm-examples");
  const { origin } = annotation;
  const text = annotation.text();
  const notes: Finding[] = [];
  function orNoted<T>(problem: string, read: () => T[]): T[] {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const message = `has ${problem}, so no check uses it`;
      const remedy = "Make alm-examples a JSON list of complete objects.";
      notes.push(bundleNote(csv, origin, { rule: "bundle-metadata-unreadable", severity: "info", message, remedy }));
      return [];
    }
  }
  const examples = orNoted("an alm-examples annotation that is not JSON", () => parseYamlDocuments(text, origin.file))
    .flatMap(({ value }) => (isList(value) ? value : [value]))
    .flatMap((value, index) =>
      orNoted(`an example (number ${index + 1} of alm-examples) that is not a complete object`, () => [
        manifestOf({ ...origin, value, lineOf: () => origin.line }),
      ]),
    );
  return { examples, notes };
}

/** What the CSV says beyond its objects. */
export function infoOf(contents: BundleContents): { info: BundleInfo; notes: Finding[] } {
  const { csv } = contents;
  const minKubeVersion = csv.at("spec", "minKubeVersion").text();
  const { examples, notes } = readExamples(csv);
  const info = {
    csvName: csv.at("metadata", "name").text(),
    origin: csv.origin,
    ...(minKubeVersion ? { minKubeVersion } : {}),
    requiredApis: requiredApis(csv.at("spec")),
    ownedCrds: ownedCrds(contents),
    examples,
  };
  return { info, notes };
}
