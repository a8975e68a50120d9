import { posix } from "node:path";
import { CRD, SECRET } from "../../../core/k8s/kinds.js";
import { objectAt } from "../../../core/primitives/json.js";
import { isManifestName } from "../../sources/input/files.js";
import { IF_CHANGED, type Site, TO_NOTICE_CHANGES } from "../need-list.js";
import { type Outline, outlinesOf } from "../outline.js";
import { knownText, merged, Rendering, SETTING, STATE, textOf } from "../partial-value.js";
import type { Reading } from "../reading.js";
import { resolveType } from "../resolve-type.js";
import { oneLine, strongest, type Uncertainty } from "../uncertainty.js";
import { matcherOf } from "../wildcards.js";
import { type ChartUse, chartsAt } from "./charts.js";
import { parseGoTemplate, renderGoTemplate, type TemplateNode } from "./go-template.js";
import type { Scope } from "./pipeline.js";

/** Helm adds this one itself. */
const HIDDEN_TEMPLATES = "templates/.?*";

function ruleOf(pattern: string): (parts: readonly string[]) => boolean {
  const onlyFolders = pattern.endsWith("/");
  const path = pattern.replace(/\/$/, "");
  const matcher = matcherOf(path.replace(/^\//, ""));
  return (parts) =>
    (onlyFolders ? parts.slice(0, -1) : parts).some((name, index) =>
      matcher.test(path.includes("/") ? parts.slice(0, index + 1).join("/") : name),
    );
}

/** The files in one of a chart's folders that `.helmignore` leaves. */
function chartFilesIn({ files, folder }: ChartUse, section: string): string[] {
  const written = files.text(posix.join(folder, ".helmignore")).split("\n");
  const patterns = written.map((line) => line.trim()).filter((line) => /^[^#!]/.test(line));
  const rules = [HIDDEN_TEMPLATES, ...patterns].map(ruleOf);
  return files
    .under(posix.join(folder, section))
    .filter((path) => !rules.some((ignores) => ignores(posix.relative(folder, path).split("/"))));
}

const ON_REMOVAL: Uncertainty = { kind: "lifecycle", text: "when the object leaves the release" };
const ON_INSTALL: Uncertainty = { kind: "lifecycle", text: "when a release is first installed" };

/** `overrideValues` has dotted keys, and values that may name environment variables. */
function valuesOf({ spec, watch }: Reading): unknown {
  return Object.entries(objectAt(watch.entry, "overrideValues") ?? {}).reduce<unknown>((values, [path, written]) => {
    const text = textOf(written);
    const value = /\$|\{\{/.test(text) ? SETTING : /^(?:true|false)$/i.test(text) ? /^t/i.test(text) : written;
    return merged(
      values,
      path.split(".").reduceRight<unknown>((inner, key) => ({ [key]: inner }), value),
    );
  }, spec);
}

function addObjectNeeds({ list, watch, watched, budget }: Reading, site: Site, outline: Outline): void {
  const hooks = outline.hook?.split(",").map((hook) => hook.trim());
  // An operator never runs a chart's tests.
  if (hooks?.every((hook) => hook.startsWith("test"))) return;
  const type = resolveType(outline, watched);
  if (!type)
    return list.leaveOpen(
      site,
      `${knownText(outline.kind) ? `the API group of ${outline.kind}` : "the kind of its object"} is known only at run time`,
    );
  const target = { type, name: outline.name, namespace: outline.namespace };
  const at = { ...site, uncertainty: strongest(site.uncertainty, outline.uncertainty) };
  const written = { ...at, ...target, body: outline.body };
  if (hooks) {
    const uncertainty: Uncertainty | undefined = hooks.some((hook) => hook.endsWith("-install"))
      ? undefined
      : { kind: "lifecycle", text: oneLine(`as a ${hooks.join(" or ")} hook`) };
    list.add(at, target, ["create"], uncertainty);
    list.delegations.add({ ...written, uncertainty: strongest(at.uncertainty, uncertainty) }, budget);
    list.add(at, target, ["delete"], uncertainty, ON_REMOVAL);
    if (["Job", "Pod"].includes(type.kind)) list.add(at, target, ["list", "watch"], uncertainty);
    return;
  }
  list.add(at, target, ["get", "create"]);
  list.delegations.add(written, budget);
  list.add(at, target, ["patch"], IF_CHANGED);
  list.add(at, target, ["delete"], ON_REMOVAL);
  if (watch.entry.watchDependentResources !== false) list.add(at, target, ["list", "watch"], TO_NOTICE_CHANGES);
}

function siteOf({ files, folder, uncertainty }: ChartUse, path: string, line = 1): Site {
  return {
    reason: `the chart's ${oneLine(posix.relative(folder, path))}`,
    origin: { file: files.nameOf(path), line },
    uncertainty,
  };
}

function lineOfKind(text: string, kind: string | undefined): number {
  const lines = text.split("\n").map((line) => /^kind:\s*["']?(\w*)/.exec(line)?.[1]);
  return 1 + Math.max(0, lines.includes(kind ?? "") ? lines.indexOf(kind ?? "") : lines.indexOf(""));
}

function readableFilesIn({ list }: Reading, chart: ChartUse, section: string): string[] {
  let paths: string[] = [];
  list.attempt(siteOf(chart, posix.join(chart.folder, ".helmignore")), () => (paths = chartFilesIn(chart, section)));
  return paths;
}

function addTemplateNeeds(reading: Reading, charts: readonly ChartUse[]): void {
  const { list, budget } = reading;
  const defined = new Map<string, TemplateNode[]>();
  const scopeOf = (dot: unknown): Scope => ({ budget, dot, variables: new Map([["$", dot]]), include });
  function include(name: string, dot: unknown): unknown {
    const body = defined.get(name);
    return body ? new Rendering(renderGoTemplate(body, scopeOf(dot))) : SETTING;
  }
  const templates: { chart: ChartUse; path: string; nodes: TemplateNode[] }[] = [];
  // A parent's named templates replace its subcharts'.
  for (const chart of charts.toReversed()) {
    for (const path of readableFilesIn(reading, chart, "templates")) {
      list.attempt(siteOf(chart, path), () => {
        const nodes = parseGoTemplate(budget.holding(chart.files.text(path)), defined);
        if (!/^_|^NOTES\.txt$/.test(posix.basename(path))) templates.push({ chart, path, nodes });
      });
    }
  }
  const release = {
    Name: SETTING,
    Namespace: SETTING,
    Service: "Helm",
    IsInstall: STATE,
    IsUpgrade: STATE,
    Revision: STATE,
  };
  const unknown = { Chart: SETTING, Capabilities: SETTING, Files: SETTING, Template: SETTING, Subcharts: SETTING };
  for (const { chart, path, nodes } of templates) {
    list.attempt(siteOf(chart, path), () => {
      const pieces = renderGoTemplate(nodes, scopeOf({ ...unknown, Release: release, Values: chart.values }));
      const text = chart.files.text(path);
      for (const outline of outlinesOf(new Rendering(pieces))) {
        addObjectNeeds(reading, siteOf(chart, path, lineOfKind(budget.holding(text), outline.kind)), outline);
      }
    });
  }
}

/** Reads a watch's chart. Helm is not started: that would run the image's templates, and write them to disk. */
export async function addChartNeeds(reading: Reading): Promise<void> {
  const { files, watch, list, budget } = reading;
  const records = { ...watch.site, reason: `Helm's record of each ${watch.type.kind}` };
  list.add(records, { type: SECRET }, ["list", "create", "update"]);
  list.add(records, { type: SECRET }, ["get", "delete"], { kind: "lifecycle", text: "to upgrade or remove a release" });
  const charts = await chartsAt(files, textOf(watch.entry.chart), valuesOf(reading), budget).catch((error: unknown) => {
    list.leaveUnread(watch.site, error);
    return [];
  });
  addTemplateNeeds(reading, charts);
  for (const chart of charts) {
    for (const path of readableFilesIn(reading, chart, "crds").filter(isManifestName)) {
      list.add(siteOf(chart, path), { type: CRD }, ["create"], ON_INSTALL);
    }
  }
}
