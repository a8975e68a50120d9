import { deflateSync } from "node:zlib";
import { CSV } from "../../../../core/k8s/kinds.js";
import { InputError, stringifyJson } from "../../../../core/primitives/index.js";
import { isJsonObject, stringAt } from "../../../../core/primitives/json.js";
import { CSV_KIND } from "../../../sources/bundle/contents.js";
import { Field } from "../../../sources/bundle/field.js";
import { type Located, partOf, unlisted } from "../../../sources/manifests.js";
import { parseYamlDocuments } from "../../../sources/yaml/documents.js";
import type { Draft } from "../draft.js";
import { type CsvBundle, csvBundleOf, documentsOfOne } from "./csv-bundle.js";
import { addCsvPackage, type PackageFile, packageFileIn } from "./csv-package.js";

function listIn(name: string, data: Readonly<Record<string, string>>, key: string): Located[] {
  const text = data[key];
  if (text === undefined) throw new InputError(`${name} has no key ${key}`);
  const file = `${name}/${key}`;
  return parseYamlDocuments(text, file).flatMap((document) => {
    const whole = { ...document, file };
    return new Field(whole).items().flatMap((item, index) => unlisted(partOf(whole, [index], item.value)));
  });
}

/** The key says what the items are, so they may leave that out. */
function typed(items: readonly Located[], type: { apiVersion: string; kind: string }): Located[] {
  return items.map((item) => (isJsonObject(item.value) ? { ...item, value: { ...type, ...item.value } } : item));
}

/** A CSV belongs to the package from whose heads it can be reached. */
function bundlesOf(file: PackageFile, documents: readonly Located[], draft: Draft): CsvBundle[] {
  const names = new Set(file.heads.map(({ head }) => head));
  const bundles: CsvBundle[] = [];
  for (const name of names) {
    draft.attempt(file.name, `the bundle ${name}`, () => {
      const own = documentsOfOne(name, documents);
      const csv = own.find(({ value }) => stringAt(value, "kind") === CSV_KIND);
      if (!csv) return;
      const bytes = Uint8Array.from(deflateSync(own.map(({ value }) => stringifyJson(value, 1)).join("\n")));
      const bundle = csvBundleOf(csv, { packageName: file.name, content: { from: "memory", name, bytes } }, draft);
      bundles.push(bundle);
      for (const older of [bundle.entry.replaces ?? [], bundle.entry.skips].flat()) names.add(older);
    });
  }
  return bundles;
}

export function addConfigMap(draft: Draft, name: string, data: Readonly<Record<string, string>>): void {
  const crd = { apiVersion: "apiextensions.k8s.io/v1beta1", kind: "CustomResourceDefinition" };
  const documents = [
    ...typed(listIn(name, data, "clusterServiceVersions"), CSV),
    ...typed(listIn(name, data, "customResourceDefinitions"), crd),
  ];
  for (const item of listIn(name, data, "packages")) {
    draft.attempt(stringAt(item.value, "packageName"), undefined, () => {
      const packageFile = packageFileIn(new Field(item));
      const bundles = bundlesOf(packageFile, documents, draft);
      if (bundles.length === 0) throw new InputError("none of its channels has a usable head", packageFile.origin);
      addCsvPackage(draft, packageFile.name, bundles, { packageFile });
    });
  }
}
