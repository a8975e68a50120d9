import { stringifyJson } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { type Chart, unpackedFiles, VALUES_FILE } from "./chart.js";

const ASKS_FOR_API = /(\.Capabilities\.APIVersions\.Has\s+)"([^"]+)"/g;
export const NOTES_FILE = "templates/NOTES.txt";
/** Helm renders the deepest template first, and among equals the one whose name sorts first last. */
const REVISION_TEMPLATE = `templates/${"z/".repeat(16)}pawl-revision.yaml`;
export const NOTES_TEMPLATE = "templates/0-pawl-notes.yaml";

function withFile(chart: Chart, path: string, text: string): Chart {
  return { ...chart, files: new Map(chart.files).set(path, Buffer.from(text)), isEdited: true };
}

export function withDefaults(chart: Chart, defaults: JsonObject): Chart {
  return withFile(chart, VALUES_FILE, stringifyJson(defaults));
}

/** `helm template` always says revision 1. All templates share one `.Release`, so the first can correct it. */
export function withRevision(chart: Chart, revision = 1): Chart {
  if (revision === 1) return chart;
  return withFile(chart, REVISION_TEMPLATE, `{{- $_ := set .Release "Revision" ${revision} -}}`);
}

/** `helm template` renders the notes and drops them, so one more template prints them. */
export function withNotesPrinted(chart: Chart): Chart {
  if (!chart.files.has(NOTES_FILE)) return chart;
  return withFile(chart, NOTES_TEMPLATE, `notes: "{{ include (print .Template.BasePath "/NOTES.txt") . | b64enc }}"`);
}

/**
 * Makes the templates see APIs that the server lacks. A dry run against a server takes no `--api-versions`, so each
 * question about one is asked about `v1` instead. Undefined if there is no such question.
 */
export async function withApis(chart: Chart, apis: ReadonlySet<string>): Promise<Chart | undefined> {
  if (apis.size === 0) return undefined;
  const files = await unpackedFiles(chart);
  const edits = [...files].flatMap(([path, bytes]): [string, Uint8Array][] => {
    const text = path.includes("templates/") ? Buffer.from(bytes).toString() : "";
    const edited = text.replace(ASKS_FOR_API, (whole, call: string, api: string) =>
      apis.has(api) ? `${call}"v1"` : whole,
    );
    return edited === text ? [] : [[path, Buffer.from(edited)]];
  });
  return edits.length > 0 ? { ...chart, files: new Map([...files, ...edits]), isEdited: true } : undefined;
}
