import { InputError } from "../../../core/primitives/index.js";
import { isJsonObject, type JsonObject, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { mergeValues } from "../../../core/release/values/chart-values.js";
import { parseYamlDocuments } from "../yaml/documents.js";
import { CHART_FILE, VALUES_FILE } from "./chart.js";

type Files = ReadonlyMap<string, Uint8Array>;

/** A file that cannot be read is for helm to report. */
function mapIn(files: Files, path: string): JsonObject {
  try {
    return parseYamlDocuments(Buffer.from(files.get(path) ?? []).toString(), path)
      .map(({ value }) => value)
      .filter(isJsonObject)
      .reduce(mergeValues, {});
  } catch (error) {
    if (error instanceof InputError) return {};
    throw error;
  }
}

/** A chart's own values, with those of each subchart under its name. `files` are unpacked. */
export function defaultsIn(files: Files, folder = ""): JsonObject {
  const dependencies = objectsAt(mapIn(files, `${folder}${CHART_FILE}`), "dependencies");
  const subfolders = [...files.keys()].flatMap((path) =>
    path.startsWith(folder) && /^charts\/[^/]+\/Chart\.yaml$/.test(path.slice(folder.length))
      ? path.slice(0, -CHART_FILE.length)
      : [],
  );
  const inherited = subfolders.flatMap((subfolder) => {
    const name = stringAt(mapIn(files, `${subfolder}${CHART_FILE}`), "name");
    const values = defaultsIn(files, subfolder);
    return dependencies
      .filter((dependency) => dependency.name === name)
      .map((dependency): [string, JsonObject] => [stringAt(dependency, "alias") ?? name ?? "", values]);
  });
  return mergeValues(Object.fromEntries(inherited), mapIn(files, `${folder}${VALUES_FILE}`));
}
