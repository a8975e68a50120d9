import { credentialsIn } from "../../../core/k8s/credentials/in-fields.js";
import { HIDDEN, secretScrubber } from "../../../core/k8s/secrets.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Chart } from "./chart.js";
import { NOTES_FILE, NOTES_TEMPLATE } from "./edits.js";
import { Lookups } from "./lookups.js";
import type { RenderedChart } from "./render-chart.js";
import type { RenderedFile } from "./template.js";

const SHORTEST_HIDDEN = 3;
const WITHHELD = "They are not shown, since they call lookup and so may hold any Secret of the cluster.";

function printedNotes(rendered: readonly RenderedFile[]): string {
  const printed = Buffer.from(rendered.find(({ path }) => path === NOTES_TEMPLATE)?.bytes ?? []).toString();
  const notes = Buffer.from(/^notes: "(.*)"$/m.exec(printed)?.[1] ?? "", "base64").toString();
  return notes
    .replaceAll("<no value>", "")
    .replace(/[ \t]+$/gm, "")
    .replace(/\n{3,}/g, "\n\n")
    .trim();
}

function callsLookup(files: Chart["files"]): boolean {
  const templates = [...files].filter(([path]) => path === NOTES_FILE || /templates\/(?:.*\/)?_[^/]*$/.test(path));
  return new Lookups(new Map(templates.map(([path, bytes]) => [path, Buffer.from(bytes).toString()]))).isCalledIn(
    NOTES_FILE,
  );
}

/** A chart's NOTES.txt, fit for a pull request: notes often print a password. `files` are unpacked. */
export function notesOf(
  { files: output, manifests }: RenderedChart,
  files: Chart["files"],
  values: JsonObject,
  sawCluster: boolean,
): string | undefined {
  const notes = printedNotes(output);
  if (notes === "") return undefined;
  if (sawCluster && callsLookup(files)) return WITHHELD;
  return credentialsIn(values)
    .filter((value) => value.length >= SHORTEST_HIDDEN)
    .sort((a, b) => b.length - a.length)
    .reduce(
      (text, value) => text.replaceAll(value, HIDDEN),
      secretScrubber(manifests.map(({ object }) => object))(notes),
    );
}
