import { keyOf, type ObjectKey } from "../../../core/k8s/object.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import { documentsIn, type Located, manifestOf } from "../manifests.js";
import { type AliasBudget, newAliasBudget } from "../yaml/expand.js";
import { type Chart, fileNameIn } from "./chart.js";
import type { RenderedFile } from "./template.js";

const IN_CRDS = /^(?:charts\/[^/]+\/)*crds\//;
const SOURCE_HEADER = /^---\n# Source: .*\n/;

/** Helm copies these files, so that without its header every line is where its author put it. */
function crdManifests(chart: Chart, rendered: readonly RenderedFile[], budget: AliasBudget): Manifest[] {
  const parentsFirst = rendered.toSorted((a, b) => a.path.split("charts/").length - b.path.split("charts/").length);
  const files = parentsFirst.map(({ path, bytes }) => {
    const header = SOURCE_HEADER.exec(Buffer.from(bytes.subarray(0, 4096)).toString())?.[0] ?? "";
    return { file: fileNameIn(chart, path), bytes: chart.files.get(path) ?? bytes.subarray(Buffer.byteLength(header)) };
  });
  // Subcharts often bring the same CRD, and Helm installs the first.
  const byKey = new Map<ObjectKey, Manifest>();
  for (const manifest of documentsIn(files, budget).map(manifestOf)) {
    const key = keyOf(manifest.object);
    if (!byKey.has(key)) byKey.set(key, { ...manifest, beforeHooks: true });
  }
  return [...byKey.values()];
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

export function manifestsIn(chart: Chart, rendered: readonly RenderedFile[]): Manifest[] {
  const budget = newAliasBudget();
  const templated = rendered
    .filter(({ path }) => !IN_CRDS.test(path))
    .flatMap(({ path, bytes }) =>
      atTemplateLines(documentsIn([{ file: fileNameIn(chart, path), bytes }], budget), chart.files.get(path)),
    );
  const crds = rendered.filter(({ path }) => IN_CRDS.test(path));
  return [...crdManifests(chart, crds, budget), ...templated.map(manifestOf)];
}
