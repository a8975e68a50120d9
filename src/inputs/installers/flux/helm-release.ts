import { posix } from "node:path";
import { bytesOf } from "../../../core/k8s/container-env.js";
import { dataOf } from "../../../core/k8s/data-keys.js";
import { hookOf } from "../../../core/k8s/hooks.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { keyOf, withMetadata } from "../../../core/k8s/object.js";
import { withStringDataEncoded } from "../../../core/k8s/secrets.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, stringifyJson } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { objectAt, objectsAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import type { ChartValues } from "../../../core/release/values/chart-values.js";
import { mergeValues } from "../../../core/release/values/chart-values.js";
import {
  declaredBy,
  isEncrypted,
  readChartIn,
  releaseIdOf,
  sourceOfChart,
  unlessUnresolved,
  withValuesIn,
} from "../../gitops/common.js";
import type { Declaration, Expansion, Parent, Site } from "../../gitops/declaration.js";
import { buildOverlay } from "../../gitops/kustomize.js";
import type { Assignment } from "../../sources/helm/assignments.js";
import { assignmentsIn, withAssignment } from "../../sources/helm/assignments.js";
import type { Chart } from "../../sources/helm/chart.js";
import { withDefaults } from "../../sources/helm/edits.js";
import { fetchChart } from "../../sources/helm/fetch-chart.js";
import { documentsIn, manifestOf } from "../../sources/manifests.js";
import type { Source, SourceOptions } from "../../sources/source.js";
import { unknownVariablesIn } from "./kustomization.js";
import type { ChartOrigin, Find } from "./objects.js";
import { chartOriginOf, loginIn, patchesIn, releaseOfHelmRelease } from "./objects.js";
import { checkOutSource } from "./sources.js";

/** Flux reads the value as `--set` does, or as `--set-string` if it is in quotes. */
function assignmentsTo(path: string, text: string): Assignment[] {
  const [, , quoted] = /^(["'])(.*)\1$/s.exec(text) ?? [];
  return assignmentsIn(
    `${path}=${(quoted ?? text).replace(/[\\,]/g, "\\$&")}`,
    quoted === undefined ? "typed" : "text",
  );
}

/** `valuesFrom` in order, then `values`. An entry with a `targetPath` wins over those too. */
function valuesOf(helmRelease: KubeObject, find: Find): { values: JsonObject; gaps: string[]; unread: unknown[] } {
  const [gaps, unread, assignments] = [[] as string[], [] as unknown[], [] as Assignment[]];
  let values: JsonObject = {};
  for (const ref of objectsAt(helmRelease, "spec", "valuesFrom")) {
    const [kind = "", name = "", key = "values.yaml", path] = ["kind", "name", "valuesKey", "targetPath"].map((field) =>
      stringAt(ref, field),
    );
    const holder = find(kind, name, helmRelease.metadata.namespace);
    const bytes = bytesOf(holder && withStringDataEncoded(holder)).get(key);
    const text = bytes?.toString() ?? "";
    if (holder && isEncrypted(holder)) {
      gaps.push(`its values in the ${kind} ${name} are encrypted, so they are left out`);
      unread.push(dataOf(holder).get(key));
    } else if (!bytes) {
      if (!ref.optional) gaps.push(`its values in the ${kind} ${name} are not in the repository, so they are left out`);
    } else if (path) {
      assignments.push(...assignmentsTo(path, text));
    } else if (!text.includes(":") && unknownVariablesIn(text).length > 0) gaps.push(...unknownVariablesIn(text));
    else values = withValuesIn(values, bytes, `the ${kind} ${name}`);
  }
  values = mergeValues(values, objectAt(helmRelease, "spec", "values") ?? {});
  return { values: assignments.reduce<unknown>(withAssignment, values) as JsonObject, gaps, unread };
}

/** Flux runs kustomize over what Helm renders, hooks and `crds/` aside. */
export function withPostRenderers(source: Source, renderers: readonly JsonObject[], options: SourceOptions): Source {
  if (renderers.length === 0) return source;
  const render: Source["render"] = async (context) => {
    const release = await source.render(context);
    const isRendered = ({ object, beforeHooks }: Manifest): boolean => !beforeHooks && !hookOf(object);
    const originals = release.manifests.filter(isRendered);
    let texts = originals.map(({ object }) => stringifyJson(object));
    for (const renderer of texts.length > 0 ? renderers : []) {
      const fields = {
        patches: patchesIn(renderer.kustomize),
        images: objectsAt(renderer, "kustomize", "images"),
      };
      texts = await buildOverlay({ resources: [], fields }, options, { "rendered.yaml": texts.join("\n---\n") }).catch(
        (error: unknown) => {
          throw error instanceof InputError
            ? new InputError(`its post-renderer fails: ${error.message}`, undefined, { code: "render-failed" })
            : error;
        },
      );
    }
    const known = new Map(originals.map((manifest) => [keyOf(manifest.object), manifest]));
    const built = documentsIn(
      texts.map((text) => ({ file: "the post-renderer's output", bytes: Buffer.from(text) })),
    ).map(manifestOf);
    const patched = built.map((manifest) => ({
      ...(known.get(keyOf(manifest.object)) ?? manifest),
      object: manifest.object,
    }));
    return { ...release, manifests: [...release.manifests.filter((manifest) => !isRendered(manifest)), ...patched] };
  };
  const { chart: own } = source;
  const chart = own && {
    ...own,
    over: (base: ChartValues): Source => withPostRenderers(own.over(base), renderers, options),
  };
  return { ...source, chart, digest: digestOf([source.digest, renderers]), render };
}

/** The chart, the files that its `valuesFiles` name, and what tells one state of both from another. */
interface ChartInput extends Pick<Declaration, "files" | "follows"> {
  identity: unknown;
  read(): Promise<{ chart: Chart; fileAt: (path: string) => Uint8Array | undefined }>;
}

function inRepository(
  { source, repository = "", chart: name, version, pin }: ChartOrigin,
  site: Site,
  find: Find,
): ChartInput {
  const secret = find("Secret", stringAt(source, "spec", "secretRef", "name") ?? "", source.metadata.namespace);
  const options = { ...site.options, login: secret && !isEncrypted(secret) ? loginIn(secret, repository) : undefined };
  return {
    identity: [repository, name, version, pin],
    async read() {
      const chart = await fetchChart(repository, name + (pin ?? ""), {
        ...options,
        chartVersion: pin ? undefined : (version ?? "*"),
      });
      return { chart, fileAt: (path) => chart.files.get(posix.normalize(path)) };
    },
  };
}

async function inFiles({ source, chart: path, valuesFiles }: ChartOrigin, site: Site): Promise<ChartInput> {
  const checkout = await checkOutSource(source, path, site);
  const { tree: local } = checkout;
  const files = local && [
    ...local.chartFiles(local.pathOf(path)),
    ...valuesFiles.flatMap((file) => local.filesUnder(local.pathOf(file))),
  ];
  if (local && files) site.claim(local, files);
  return {
    files,
    follows: [checkout.follows ?? ""],
    identity: [checkout.identity, path, files && local?.digestOf(files)],
    async read() {
      const tree = await checkout.open();
      return { chart: await readChartIn(tree, tree.pathOf(path)), fileAt: (file) => tree.bytesAt(file) };
    },
  };
}

export function expandHelmRelease(manifest: Manifest, parent: Parent, site: Site, find: Find): Promise<Expansion> {
  const declared = declaredBy(manifest, parent);
  const object = withMetadata(manifest.object, { namespace: declared.namespace });
  const { name, namespace } = releaseOfHelmRelease(object);
  const about = {
    ...declared,
    object,
    id: releaseIdOf(name, namespace),
    tool: "flux",
    isPruned: parent.prunes,
    reinstalls: true,
    gaps: [],
  };
  return unlessUnresolved(site, about, [], async () => {
    const origin = chartOriginOf(object, find);
    const input = origin.repository === undefined ? await inFiles(origin, site) : inRepository(origin, site, find);
    const { values, gaps, unread } = valuesOf(object, find);
    const renderers = objectsAt(object, "spec", "postRenderers");
    const open = async (): Promise<Source> => {
      const { chart, fileAt } = await input.read();
      const defaults = origin.valuesFiles.reduce((merged, path) => {
        const bytes = fileAt(path);
        if (!bytes && !origin.mayLackFiles)
          throw new InputError(`its values file ${path} does not exist`, undefined, { code: "render-failed" });
        return bytes ? withValuesIn(merged, bytes, path) : merged;
      }, {});
      // They take the place of the chart's own values.
      const withFiles = origin.valuesFiles.length > 0 ? withDefaults(chart, defaults) : chart;
      return withPostRenderers(await sourceOfChart(withFiles, values, site.options), renderers, site.options);
    };
    const digest = digestOf([
      input.identity,
      origin.valuesFiles,
      values,
      unread,
      renderers,
      valueAt(object, "spec", "upgrade", "crds"),
    ]);
    return {
      declarations: [
        {
          ...about,
          files: [...(about.files ?? []), ...(input.files ?? [])],
          follows: input.follows,
          version: origin.version,
          digest,
          gaps: [...gaps, ...unknownVariablesIn(values)],
          open,
        },
      ],
    };
  });
}
