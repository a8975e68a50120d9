import { keyOf } from "../../../core/k8s/object.js";
import { groupBy } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import { documentsIn, type Located, manifestOf } from "../manifests.js";
import { type AliasBudget, newAliasBudget } from "../yaml/expand.js";
import { type Chart, fileNameIn } from "./chart.js";
import { NOTES_TEMPLATE } from "./edits.js";
import type { RenderedFile } from "./template.js";

export const IN_CRDS = /^(?:charts\/[^/]+\/)*crds\//;
const SOURCE_HEADER = /^---\n# Source: .*\n/;

/** Helm copies these files, so that without its header every line is where its author put it. */
function crdManifests(chart: Chart, { path, bytes }: RenderedFile, budget: AliasBudget): Manifest[] {
  const header = SOURCE_HEADER.exec(Buffer.from(bytes.subarray(0, 4096)).toString())?.[0] ?? "";
  const file = {
    file: fileNameIn(chart, path),
    bytes: chart.files.get(path) ?? bytes.subarray(Buffer.byteLength(header)),
  };
  return documentsIn([file], budget).map((document) => ({ ...manifestOf(document), beforeHooks: true }));
}

/** A rendered line says nothing about the template's, so an object and all its fields get the line of its `kind`. */
function atTemplateLines(documents: readonly Located[], template: Uint8Array | undefined): Located[] {
  const written = Buffer.from(template ?? [])
    .toString()
    .split("\n")
    .map((text) => /^kind: *["']?(\w+)/.exec(text)?.[1]);
  const lastLines = new Map<string, number>();
  return documents.map((document) => {
    const kind = stringAt(document.value, "kind") ?? "";
    // A loop makes many objects from one line.
    const line = written.indexOf(kind, lastLines.get(kind)) + 1 || (lastLines.get(kind) ?? 1);
    lastLines.set(kind, line);
    return { ...document, line, lineOf: () => line };
  });
}

function templateManifests(chart: Chart, { path, bytes }: RenderedFile, budget: AliasBudget): Manifest[] {
  const documents = documentsIn([{ file: fileNameIn(chart, path), bytes }], budget);
  return atTemplateLines(documents, chart.files.get(path)).map(manifestOf);
}

/** By path. Between two renderings of a chart most files stay the same, and need no second parse. */
export type ParsedFiles = Map<string, { bytes: Uint8Array; manifests: Manifest[] }>;

export function manifestsIn(
  chart: Chart,
  rendered: readonly RenderedFile[],
  parsed: ParsedFiles = new Map(),
): Manifest[] {
  const budget = newAliasBudget();
  const parse = (file: RenderedFile): Manifest[] => {
    const { path, bytes } = file;
    const known = parsed.get(path);
    if (known && Buffer.compare(known.bytes, bytes) === 0) return known.manifests;
    const manifests = (IN_CRDS.test(path) ? crdManifests : templateManifests)(chart, file, budget);
    parsed.set(path, { bytes, manifests });
    return manifests;
  };
  const templated = rendered.filter(({ path }) => !IN_CRDS.test(path) && path !== NOTES_TEMPLATE).flatMap(parse);
  const parentsFirst = rendered
    .filter(({ path }) => IN_CRDS.test(path))
    .sort((a, b) => a.path.split("charts/").length - b.path.split("charts/").length);
  // Subcharts often bring the same CRD, and Helm installs the first.
  const crds = groupBy(parentsFirst.flatMap(parse), ({ object }) => keyOf(object));
  return [...[...crds.values()].map(([first]) => first), ...templated];
}
