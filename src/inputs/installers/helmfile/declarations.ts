import { dirname, join, relative, resolve } from "node:path";
import { digestOf } from "../../../core/primitives/digest.js";
import type { Origin } from "../../../core/primitives/index.js";
import { allFinished, listed } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { isList, listAt, objectsAt, stringAt, stringsIn } from "../../../core/primitives/json.js";
import { mergeValues } from "../../../core/release/values/chart-values.js";
import { readChartIn, releaseIdOf, sourceOfChart, unlessUnresolved } from "../../gitops/common.js";
import type { Declaration, DeclarationReader, Expansion, Site } from "../../gitops/declaration.js";
import type { Tree } from "../../gitops/tree.js";
import type { Chart } from "../../sources/helm/chart.js";
import { fetchChart } from "../../sources/helm/fetch-chart.js";
import type { Source } from "../../sources/source.js";
import { buildHelmfile, copyForHelmfile } from "./program.js";

const HELMFILE = /(?:^|\/)helmfile(?:[\w.-]*|(?:\.d)?\/[^/]+)\.ya?ml(?:\.gotmpl)?$/;
/** What helmfile does to a chart before Helm sees it. */
const CHART_EDITS = ["jsonPatches", "strategicMergePatches", "transformers", "dependencies"];

/** The file may be a template, so its text is all that can be read before it is built. */
function environmentsIn(tree: Tree, file: string): string[] {
  const text = tree.textOf(file);
  const bases = [...(/^bases:\s*\n((?:\s*-.*\n)+)/m.exec(text)?.[1] ?? "").matchAll(/- *["']?([^\s"']+)/g)];
  const others = bases
    .map(([, path = ""]) => join(dirname(file), path))
    .filter((path) => tree.holds(path))
    .flatMap((path) => tree.filesUnder(path));
  const blocks = [text, ...others.map((path) => tree.textOf(path))].flatMap(
    (each) => each.match(/^environments: *\r?\n(?:(?:[ \t#].*|\r)?\n)+/gm) ?? [],
  );
  const names = blocks.flatMap((block) => {
    const keys = [...block.matchAll(/^( +)["']?([\w.-]+)["']?:/gm)];
    return keys.flatMap(([, indent, name = ""]) => (indent === keys[0]?.[1] ? name : []));
  });
  return names.length > 0 ? [...new Set(names)] : ["default"];
}

function flagsOf(release: JsonObject, field: string): string[] {
  const escaped = (value: unknown): string => String(value).replace(/[\\,{}]/g, "\\$&");
  return objectsAt(release, field).map(
    ({ name, value = "", values }) =>
      `${String(name)}=${isList(values) && values.length > 0 ? `{${values.map(escaped).join(",")}}` : escaped(value)}`,
  );
}

function chartOfRelease(
  release: JsonObject,
  state: unknown,
  file: string,
  site: Site,
): { identity: unknown; read(): Promise<Chart> } {
  const { tree } = site;
  const chart = stringAt(release, "chart") ?? "";
  const [, place = "", name = ""] = /^(.*)\/([^/]+)$/.exec(chart) ?? [];
  const [alias, ...path] = place.split("/");
  const entry = objectsAt(state, "repositories").find((each) => each.name === alias);
  if (!entry && !chart.includes("://") && (/^[./]/.test(chart) || tree.isFolder(tree.pathOf(chart, dirname(file))))) {
    const folder = tree.pathOf(chart.replace(tree.root, ""), dirname(file));
    site.claim(tree, tree.chartFiles(folder));
    return { identity: tree.digestOf(tree.chartFiles(folder)), read: () => readChartIn(tree, folder) };
  }
  const url = stringAt(entry, "url");
  const repository =
    url === undefined ? place : [entry?.oci ? url.replace(/^(?:oci:\/\/)?/, "oci://") : url, ...path].join("/");
  const [username, password = ""] = [stringAt(entry, "username"), stringAt(entry, "password")];
  const options = {
    ...site.options,
    chartVersion: stringAt(release, "version") || undefined,
    login: username ? { username, password } : undefined,
  };
  return { identity: [repository, name, options.chartVersion], read: () => fetchChart(repository, name, options) };
}

async function declarationOf(
  release: JsonObject,
  state: unknown,
  file: string,
  scope: string,
  site: Site,
): Promise<Declaration[]> {
  const [name = "", namespace] = [stringAt(release, "name"), stringAt(release, "namespace") || undefined];
  const line =
    site.tree
      .textOf(file)
      .split("\n")
      .findIndex((text) => /\bname: *["']?([^\s"',}]+)/.exec(text)?.[1] === name) + 1;
  const values = objectsAt(release, "values").reduce(mergeValues, {});
  const flags = { setValues: flagsOf(release, "set"), setStringValues: flagsOf(release, "setString") };
  const unread = ["secrets", ...CHART_EDITS].filter((field) => listAt(release, field).length > 0);
  const named = stringsIn(unread.map((field) => release[field])).map((path) => resolve(dirname(file), path));
  const unreadFiles = named
    .filter((path) => site.tree.holds(path) && /\.\w+$/.test(path))
    .flatMap((path) => site.tree.filesUnder(path));
  const unreadInputs = [unread.map((field) => release[field]), site.tree.digestOf(unreadFiles)];
  const about = {
    kind: "helmfile release",
    name,
    namespace,
    scope,
    id: releaseIdOf(name, namespace),
    tool: "helmfile",
    origins: [{ file, line: line || 1 }] as [Origin],
    version: stringAt(release, "version") || undefined,
    // Helmfile forgets a release that leaves its file. It uninstalls one that is marked so.
    isPruned: false,
    isAbsent: release.installed === false,
    gaps: unread.length > 0 ? [`its ${listed(unread)} are left out, since pawl does not run what they need`] : [],
  };
  const expand = (): Promise<Expansion> => {
    const chart = chartOfRelease(release, state, file, site);
    const open = async (): Promise<Source> => sourceOfChart(await chart.read(), values, { ...site.options, ...flags });
    return Promise.resolve({
      declarations: [
        { ...about, digest: digestOf([chart.identity, values, flags, about.isAbsent, unreadInputs]), open },
      ],
    });
  };
  return (await unlessUnresolved(site, about, [], expand)).declarations;
}

async function declarationsIn(file: string, environment: string, site: Site, copy: string): Promise<Declaration[]> {
  const { tree } = site;
  const folder = relative(tree.root, dirname(file));
  const scope = [folder, environment !== "default" && `environment ${environment}`].filter(Boolean).join(", ");
  const name = relative(tree.root, file);
  const about = {
    kind: "helmfile",
    name,
    scope,
    id: releaseIdOf("helmfile", undefined),
    tool: "helmfile",
    origins: [{ file, line: 1 }] as [Origin],
    isPruned: false,
    gaps: [],
  };
  const expansion = await unlessUnresolved(site, about, [folder], async () => {
    const states = await buildHelmfile({ root: tree.root, copy }, file, environment, site.options);
    const found = states.flatMap((state) => {
      const own = resolve(dirname(file), stringAt(state, "filepath") ?? file);
      const source = tree.holds(own) && tree.filesUnder(own).length === 1 ? own : file;
      site.claim(tree, [source]);
      return objectsAt(state, "releases").map((release) => declarationOf(release, state, source, scope, site));
    });
    return { declarations: (await allFinished(found)).flat() };
  });
  return expansion.declarations;
}

export const helmfileDeclarations: DeclarationReader = {
  async findInFiles(site) {
    const { tree } = site;
    const all = tree.filesUnder(tree.root);
    const helmfiles = all.filter(
      (file) =>
        HELMFILE.test(relative(tree.root, file)) && /^["']?(?:releases|helmfiles)["']?:/m.test(tree.textOf(file)),
    );
    if (helmfiles.length === 0) return [];
    const copy = site.newFolder();
    copyForHelmfile(tree, copy);
    const declarations: Declaration[] = [];
    // One that another includes comes with that one's values.
    for (const file of helmfiles.sort((a, b) => a.split("/").length - b.split("/").length)) {
      const environments = site.isClaimed(file) ? [] : environmentsIn(tree, file);
      for (const environment of environments)
        declarations.push(...(await declarationsIn(file, environment, site, copy)));
    }
    return declarations;
  },
};
