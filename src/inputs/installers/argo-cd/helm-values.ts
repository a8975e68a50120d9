import { InputError } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { booleanAt, objectAt, objectsAt, stringAt, stringsAt, valueAt } from "../../../core/primitives/json.js";
import { mergeValues } from "../../../core/release/values/chart-values.js";
import { sourceOfChart, withValuesIn } from "../../gitops/common.js";
import { assignmentsIn, withAssignment } from "../../sources/helm/assignments.js";
import type { Chart } from "../../sources/helm/chart.js";
import type { Source, SourceOptions } from "../../sources/source.js";

/** Gives a values file's bytes, or undefined if it does not exist. */
export type ReadFile = (path: string) => Promise<Uint8Array | undefined>;

export function filesNamedBy(source: JsonObject): string[] {
  return [
    ...stringsAt(source, "helm", "valueFiles"),
    ...objectsAt(source, "helm", "fileParameters").flatMap((each) => stringAt(each, "path") ?? []),
  ];
}

/** A chart with a source's values, in Argo CD's order: files, then inline values, then parameters. */
export async function sourceWithValues(
  chart: Chart,
  source: JsonObject,
  read: ReadFile,
  options: SourceOptions,
): Promise<Source> {
  const settings = objectAt(source, "helm");
  let values: unknown = {};
  for (const path of stringsAt(settings, "valueFiles")) {
    const bytes = await read(path);
    if (!bytes && !booleanAt(settings, "ignoreMissingValueFiles"))
      throw new InputError(`its values file ${path} does not exist`, undefined, { code: "render-failed" });
    values = bytes ? withValuesIn(objectAt(values) ?? {}, bytes, path) : values;
    if (valueAt(values, "sops", "mac")) throw new InputError(`its values file ${path} is encrypted`);
  }
  const inline =
    objectAt(settings, "valuesObject") ?? withValuesIn({}, stringAt(settings, "values") ?? "", "its helm.values");
  values = mergeValues(objectAt(values) ?? {}, inline);
  for (const parameter of objectsAt(settings, "fileParameters")) {
    const text = Buffer.from((await read(stringAt(parameter, "path") ?? "")) ?? []).toString();
    for (const { path } of assignmentsIn(`${stringAt(parameter, "name")}=`, "text"))
      values = withAssignment(values, { path, value: text });
  }
  const flagsFor = (isText: boolean): string[] =>
    objectsAt(settings, "parameters")
      .filter(({ forceString }) => Boolean(forceString) === isText)
      .map(
        ({ name, value = "" }) =>
          `${String(name)}=${/^\{.*\}$/.test(String(value)) ? String(value) : String(value).replace(/(?<!\\),/g, "\\,")}`,
      );
  const flags = {
    setValues: flagsFor(false),
    setStringValues: flagsFor(true),
    apiVersions: stringsAt(settings, "apiVersions"),
  };
  return sourceOfChart(chart, objectAt(values) ?? {}, { ...options, ...flags });
}

/** The paths in git that a source reads, as far as no template decides them. */
export function pathsNamedBy(source: JsonObject): string[] {
  const referred = filesNamedBy(source).flatMap((path) => /^\$[^/]+\/(.*)/.exec(path)?.[1] ?? []);
  return [stringAt(source, "path") ?? [], referred].flat().flatMap((path) => path.replace(/[^/]*\{\{.*/, "") || []);
}
