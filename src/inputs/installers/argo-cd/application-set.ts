import { join, posix, relative } from "node:path";
import { selectorMatches } from "../../../core/k8s/label-selector.js";
import { allFinished, InputError } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import {
  booleanAt,
  isJsonObject,
  isList,
  objectAt,
  objectsAt,
  stringAt,
  stringMapAt,
  valueAt,
} from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import { mergeValues } from "../../../core/release/values/chart-values.js";
import { declaredBy, releaseIdOf, unlessUnresolved } from "../../gitops/common.js";
import type { Expansion, Parent, Site } from "../../gitops/declaration.js";
import { checkOutRepository, globOf } from "./application.js";
import { pathsNamedBy } from "./helm-values.js";
import { APPLICATION, sourcesOf } from "./objects.js";

type Parameters = JsonObject;

/** Both spellings: `{{path.basename}}`, and Go's `{{.path.basename}}`, where `path` itself is `.path.path`. */
function pathParameters(folder: string, filename?: string): Parameters {
  const normalized = (name: string): string => name.toLowerCase().replace(/[^a-z\d.-]/g, "-");
  const [name, segments] = [posix.basename(folder), folder.split("/")];
  const named = filename && { filename, filenameNormalized: normalized(filename) };
  return { path: { path: folder, basename: name, basenameNormalized: normalized(name), segments, ...named } };
}

async function fromGit(generator: JsonObject, site: Site): Promise<Parameters[]> {
  const [directories, files] = [objectsAt(generator, "directories"), objectsAt(generator, "files")];
  const start = (stringAt([...directories, ...files], 0, "path") ?? "").replace(/[^/]*[*?{].*/, "");
  const tree = await (
    await checkOutRepository({ ...generator, targetRevision: generator.revision }, start, site)
  ).open();
  const all = tree.filesUnder(tree.root).map((file) => relative(tree.root, file));
  const chosen = (paths: string[], entries: JsonObject[], isDeep: boolean): string[] => {
    const matching = (path: string): JsonObject[] =>
      entries.filter((entry) => globOf(posix.normalize(stringAt(entry, "path") ?? ""), isDeep).test(path));
    return paths.filter((path) => matching(path).length > 0 && !matching(path).some(({ exclude }) => exclude));
  };
  const folders = new Set(
    all.flatMap((path) =>
      path
        .split("/")
        .slice(0, -1)
        .map((_, index, parts) => parts.slice(0, index + 1).join("/")),
    ),
  );
  const fromFile = (path: string): Parameters[] =>
    objectsAt([tree.documentsOf(join(tree.root, path))[0]?.value ?? {}].flat()).map((content) => ({
      ...content,
      ...pathParameters(posix.dirname(path), posix.basename(path)),
    }));
  const found = [
    ...chosen(
      [...folders].filter((folder) => !/(^|\/)\./.test(folder)),
      directories,
      false,
    ).map((folder) => pathParameters(folder)),
    ...chosen(all, files, true).flatMap(fromFile),
  ];
  return found.map((parameters) => ({ ...parameters, values: filled(generator.values, parameters) }));
}

async function generate(generator: JsonObject, site: Site): Promise<Parameters[]> {
  const [list, git, matrix] = ["list", "git", "matrix"].map((key) => objectAt(generator, key));
  const isSelected = (parameters: Parameters): boolean => selectorMatches(generator.selector, stringMapAt(parameters));
  if (list) return objectsAt(list, "elements").filter(isSelected);
  if (git) return (await fromGit(git, site)).filter(isSelected);
  const [outer, inner] = objectsAt(matrix, "generators");
  if (!outer || !inner) {
    const name = Object.keys(generator).find((key) => key !== "selector");
    throw new InputError(`its ${name} generator needs a cluster or another service`);
  }
  const rows: Parameters[] = [];
  for (const left of await generate(outer, site)) {
    const rights = await generate(filled(inner, left, true) as JsonObject, site);
    rows.push(...rights.map((right) => mergeValues(right, left)));
  }
  return rows.filter(isSelected);
}

/** Parameters and `index` are all that is followed of Go's templates. */
function parameterAt(expression: string, parameters: Parameters): unknown {
  const [, indexed, key] = /^index\s+(\S+)\s+"?([^"\s]+)"?$/.exec(expression) ?? [];
  const path = (indexed ?? expression).replace(/^\./, "").replace(/^path\[(\d+)\]$/, "path.segments.$1");
  const value = valueAt(parameters, path) ?? valueAt(parameters, ...path.split("."), ...(key ? [key] : []));
  return path === "path" && isJsonObject(value) ? value.path : value;
}

function filled(template: unknown, parameters: Parameters, isLenient = false): unknown {
  if (isList(template)) return template.map((item) => filled(item, parameters, isLenient));
  if (isJsonObject(template))
    return Object.fromEntries(
      Object.entries(template).map(([key, value]) => [key, filled(value, parameters, isLenient)]),
    );
  if (typeof template !== "string") return template;
  return template.replace(/\{\{-?\s*(.*?)\s*-?\}\}/g, (whole, expression: string) => {
    const value = parameterAt(expression, parameters);
    if (["string", "number", "boolean"].includes(typeof value)) return String(value);
    if (isLenient) return whole;
    throw new InputError(`its template has ${whole}, which pawl cannot fill in`);
  });
}

/** The Applications that one generator makes. */
async function applicationsOf({ object, origin }: Manifest, generator: JsonObject, site: Site): Promise<Manifest[]> {
  if (stringAt(object, "spec", "templatePatch"))
    throw new InputError("it has a templatePatch, which pawl does not run");
  const own = Object.values(generator).map((settings) => objectAt(settings, "template") ?? {});
  const template = own.reduce(mergeValues, objectAt(object, "spec", "template") ?? {});
  const preserves = booleanAt(object, "spec", "syncPolicy", "preserveResourcesOnDeletion");
  return (await generate(generator, site)).map((parameters) => {
    // The older templates leave a name that they do not know as it is.
    const made = filled(template, parameters, !booleanAt(object, "spec", "goTemplate")) as JsonObject;
    const finalizers = preserves ? [] : ["resources-finalizer.argocd.argoproj.io"];
    const metadata = {
      finalizers,
      ...objectAt(made, "metadata"),
      name: stringAt(made, "metadata", "name") ?? "",
      namespace: object.metadata.namespace,
    };
    return { object: { ...APPLICATION, spec: made.spec, metadata }, origin };
  });
}

export async function expandApplicationSet(manifest: Manifest, parent: Parent, site: Site): Promise<Expansion> {
  const { object } = manifest;
  const about = {
    ...declaredBy(manifest, parent),
    id: releaseIdOf(object.metadata.name, undefined),
    tool: "argo-cd",
    isPruned: false,
    gaps: [],
  };
  const paths = sourcesOf(valueAt(object, "spec", "template", "spec")).flatMap(pathsNamedBy);
  const prunes = !/^create-(only|update)$/.test(stringAt(object, "spec", "syncPolicy", "applicationsSync") ?? "");
  const expansions = await allFinished(
    objectsAt(object, "spec", "generators").map((generator) =>
      unlessUnresolved(site, about, paths, async () => ({
        declarations: [],
        children: [
          {
            manifests: await applicationsOf(manifest, generator, site),
            parent: { ...parent, prunes: prunes && parent.prunes },
          },
        ],
      })),
    ),
  );
  return {
    declarations: expansions.flatMap(({ declarations }) => declarations).slice(0, 1),
    children: expansions.flatMap(({ children = [] }) => children),
  };
}
