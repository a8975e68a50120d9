import { basename, posix } from "node:path";
import { apiVersionOf } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { valueAt } from "../../../core/primitives/json.js";
import type { Finding } from "../../../core/release/finding.js";
import type { RequiredApi } from "../../../core/release/release.js";
import type { InputFile } from "../input/files.js";
import { documentsIn, type Located } from "../manifests.js";
import { bundleNote } from "./contents.js";
import { Field } from "./field.js";

/** Of the keys of `annotations.yaml`, which an image repeats as labels. */
export const ANNOTATION_PREFIX = "operators.operatorframework.io.bundle.";

/** What a registry+v1 bundle's `metadata/` says. */
export interface BundleMetadata {
  /** Relative to the bundle's root. */
  manifestsFolder: string;
  packageName: string | undefined;
  /** Separated by commas. */
  channels?: string | undefined;
  defaultChannel?: string | undefined;
  dependencyFiles: InputFile[];
}

/** A bundle whose manifests are read, and not yet parsed. */
export interface BundleFiles extends Omit<BundleMetadata, "manifestsFolder"> {
  files: InputFile[];
}

export interface Dependencies {
  requiredApis: RequiredApi[];
  notes: Finding[];
}

/** One value of `annotations.yaml`, such as `package.v1`. */
function bundleAnnotation(document: Located | undefined, key: string): Field | undefined {
  const field = document && new Field(document).at("annotations", ANNOTATION_PREFIX + key);
  return field?.text() ? field : undefined;
}

export function isDependencyFile({ file }: InputFile): boolean {
  return /^(?:dependencies|properties)\.ya?ml$/i.test(basename(file));
}

/** From the files of `metadata/`; undefined if they do not mark a bundle. */
export function metadataIn(files: readonly InputFile[]): BundleMetadata | undefined {
  const [annotations] = documentsIn(
    files.filter(({ file }) => /^annotations\.ya?ml$/i.test(basename(file))).slice(0, 1),
  );
  // A channel such as 4.6 may lack its quotes, which is no reason to refuse the bundle.
  const loose = (key: string): string | undefined => {
    const value = valueAt(annotations?.value, "annotations", ANNOTATION_PREFIX + key);
    return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
  };
  const [mediaType, packageName] = ["mediatype.v1", "package.v1"].map((key) => bundleAnnotation(annotations, key));
  if (!mediaType && !packageName) return undefined;
  if (mediaType && mediaType.text() !== "registry+v1") throw mediaType.error('must be "registry+v1"');
  const declared = bundleAnnotation(annotations, "manifests.v1");
  const manifestsFolder = posix.join(".", declared?.text().replaceAll("\\", "/") ?? "manifests");
  if (declared && manifestsFolder.split("/")[0] === "..") throw declared.error("must be a folder inside the bundle");
  return {
    manifestsFolder,
    packageName: packageName?.text(),
    channels: loose("channels.v1"),
    defaultChannel: loose("channel.default.v1"),
    dependencyFiles: files.filter(isDependencyFile),
  };
}

/** From a `{group, version, kind}`. */
export function requiredApiOf(item: Field, group = item.at("group").text()): RequiredApi {
  const apiVersion = apiVersionOf(group, item.at("version").requiredText());
  return { apiVersion, kind: item.at("kind").requiredText(), origin: item.origin };
}

function packageNote(csv: Field, value: Field): Finding {
  const range = value.at("version").text() || value.at("versionRange").text();
  return bundleNote(csv, value.origin, {
    rule: "bundle-dependency",
    severity: "info",
    message: `depends on the package ${`${value.at("packageName").text()} ${range}`.trim()}, which is not installed with it`,
    remedy: "Install that operator first, unless the cluster has it.",
  });
}

function dependenciesIn(file: InputFile, csv: Field): Dependencies {
  const items = documentsIn([file]).flatMap((document) =>
    ["dependencies", "properties"].flatMap((list) =>
      new Field(document)
        .at(list)
        .items()
        .map((item) => ({ list, item })),
    ),
  );
  // Among properties, a plain `olm.gvk` or `olm.package` is what the bundle provides.
  const needed = (type: string): Field[] =>
    items
      .filter(({ list, item }) => item.at("type").text() === (list === "properties" ? `${type}.required` : type))
      .map(({ item }) => item.at("value"));
  return {
    requiredApis: needed("olm.gvk").map((value) => requiredApiOf(value)),
    notes: needed("olm.package").map((value) => packageNote(csv, value)),
  };
}

/** Of `dependencies.yaml` or `properties.yaml`. Bundles are published with broken ones, which change no object. */
export function readDependencies(file: InputFile, csv: Field): Dependencies {
  try {
    return dependenciesIn(file, csv);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const note = bundleNote(csv, error.origin ?? csv.origin, {
      rule: "bundle-metadata-unreadable",
      severity: "warning",
      message: `has dependencies that cannot be read, and so are not checked: ${error.message}`,
      remedy: "Correct the file, or make sure yourself that the cluster has what it lists.",
    });
    return { requiredApis: [], notes: [note] };
  }
}
