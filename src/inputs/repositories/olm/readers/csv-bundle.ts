import type { Origin } from "../../../../core/primitives/index.js";
import { stringAt } from "../../../../core/primitives/json.js";
import { isCsv } from "../../../sources/bundle/contents.js";
import { Field } from "../../../sources/bundle/field.js";
import type { InputFile } from "../../../sources/input/files.js";
import { documentsIn, type Located } from "../../../sources/manifests.js";
import type { CatalogBundle, ChannelEntry, Content, Traits } from "../catalog.js";
import type { Draft } from "../draft.js";
import { mergeTraits, traitsIn, traitsOfCsv, versionIn } from "../properties.js";

/** A bundle that no catalog describes, so that its ClusterServiceVersion has to. */
export interface CsvBundle {
  bundle: CatalogBundle;
  entry: ChannelEntry;
  origin: Origin;
  /** Those that its annotations name. */
  channels: string[];
  defaultChannel?: string;
}

export interface CsvSetting {
  packageName: string;
  content: Content;
  /** Separated by commas. */
  channels?: string;
  defaultChannel?: string;
  dependencyFiles?: readonly InputFile[];
}

function traitsOfFile(file: InputFile): Traits {
  const fields = documentsIn([file]).map((document) => new Field(document));
  const items = (key: string): Field[] => fields.flatMap((field) => field.at(key).items());
  return traitsIn(items("properties"), items("dependencies"));
}

/** A broken dependency file is a problem, and still leaves a bundle that can be installed. */
export function csvBundleOf(document: Located, setting: CsvSetting, draft: Draft): CsvBundle {
  const { packageName, content, channels = "", defaultChannel, dependencyFiles = [] } = setting;
  const csv = new Field(document);
  const name = csv.at("metadata", "name").requiredText();
  const declared = dependencyFiles.flatMap(
    (file) => draft.attempt(packageName, `the dependencies of ${name}`, () => traitsOfFile(file)) ?? [],
  );
  const version = versionIn(csv.at("spec", "version"));
  const release = stringAt(csv.value, "spec", "release");
  // Copied, so that the text of the manifest can be freed.
  return structuredClone({
    bundle: { name, packageName, version, release, content, ...mergeTraits(traitsOfCsv(csv), ...declared) },
    entry: {
      name,
      replaces: csv.at("spec", "replaces").text() || undefined,
      skips: csv.at("spec", "skips").texts(),
      skipRange: csv.at("metadata", "annotations", "olm.skipRange").text() || undefined,
    },
    origin: csv.origin,
    channels: channels.split(",").flatMap((each) => each.trim() || []),
    defaultChannel: defaultChannel?.trim(),
  });
}

/** Of the documents that several versions share, those of one: its CSV, and all else but the CRDs of the others. */
export function documentsOfOne(name: string, documents: readonly Located[]): Located[] {
  const csv = documents.find((each) => isCsv(each) && stringAt(each.value, "metadata", "name") === name);
  const owned = (csv ? new Field(csv).at("spec", "customresourcedefinitions", "owned").items() : []).map((item) =>
    item.at("name").text(),
  );
  const belongs = ({ value }: Located): boolean =>
    stringAt(value, "kind") !== "CustomResourceDefinition" || owned.includes(stringAt(value, "metadata", "name") ?? "");
  return documents.filter((each) => (isCsv(each) ? each === csv : belongs(each)));
}
