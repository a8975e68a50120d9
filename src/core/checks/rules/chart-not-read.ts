import { groupKindOf, type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { formatPath, listed } from "../../primitives/index.js";
import { type FieldPath, jsonEqual, objectsAt, stringAt, valueAt } from "../../primitives/json.js";
import type { Manifest } from "../../release/release.js";
import { placeOf, type Rule, type Upgrade } from "../rule.js";
import { isContainedIn } from "../workloads.js";

const HELM_RELEASE = "HelmRelease.helm.toolkit.fluxcd.io";
const CHART = ["chart", "version", "sourceRef", "valuesFiles"];
const APPLICATION = ["source", "sources", "sourceHydrator", "destination"];

function specPaths(fields: readonly string[]): FieldPath[] {
  return fields.map((field) => ["spec", ...field.split(".")]);
}

/** The fields that decide what a controller installs. An interval or a sync policy does not. */
const DECLARATIONS = new Map([
  [
    HELM_RELEASE,
    specPaths([
      ...CHART.map((field) => `chart.spec.${field}`),
      "chartRef",
      "values",
      "valuesFrom",
      "postRenderers",
      "releaseName",
      "targetNamespace",
    ]),
  ],
  ["HelmChart.source.toolkit.fluxcd.io", specPaths(CHART)],
  ["OCIRepository.source.toolkit.fluxcd.io", specPaths(["ref", "url"])],
  ["Application.argoproj.io", specPaths(APPLICATION)],
  [
    "ApplicationSet.argoproj.io",
    specPaths([...APPLICATION.map((field) => `template.spec.${field}`), "generators", "templatePatch"]),
  ],
]);

/** The same, for objects that count only where a HelmRelease refers to them. */
const INPUTS = new Map([
  ["GitRepository", specPaths(["ref", "url"])],
  ["HelmRepository", specPaths(["url"])],
  ["ConfigMap", [["data"]]],
  ["Secret", [["data"]]],
]);

function changedAmong(paths: readonly FieldPath[], manifest: Manifest, { facts }: Upgrade): FieldPath[] {
  const key = keyOf(manifest.object);
  if (facts.upToDate.has(key)) return [];
  const [live, dryRun] = [facts.live.get(key), facts.dryRuns.get(manifest)];
  const result = dryRun?.outcome === "accepted" ? dryRun.result : undefined;
  return paths.filter((path) => {
    const [before, after] = [valueAt(live, ...path), valueAt(result ?? manifest.object, ...path)];
    // Without a dry run, the live object alone has the server's defaults. It fills in none under `values`.
    const mayHaveDefaults = !result && live?.metadata.uid !== undefined && path.at(-1) !== "values";
    return mayHaveDefaults ? after !== undefined && !isContainedIn(after, before) : !jsonEqual(before, after);
  });
}

const inputKey = (kind: unknown, namespace: unknown, name: unknown): string => JSON.stringify([kind, namespace, name]);

function inputsOf(helmRelease: KubeObject): string[] {
  const references = [
    valueAt(helmRelease, "spec", "chart", "spec", "sourceRef"),
    ...objectsAt(helmRelease, "spec", "valuesFrom"),
  ];
  return references.map((ref) =>
    inputKey(
      stringAt(ref, "kind"),
      stringAt(ref, "namespace") ?? helmRelease.metadata.namespace,
      stringAt(ref, "name"),
    ),
  );
}

const REMEDY = 'In the repository that declares it, "pawl check --base REF PATH" checks what it installs.';

export const chartNotRead: Rule = {
  name: "chart-not-read",
  summary: "A changed Flux HelmRelease or Argo CD Application, whose chart pawl did not read",
  *check(upgrade) {
    const { manifests } = upgrade.release;
    const users = new Map(
      manifests
        .filter(({ object }) => groupKindOf(object) === HELM_RELEASE)
        .flatMap(({ object }) => inputsOf(object).map((key) => [key, object] as const)),
    );
    const reported = new Set<KubeObject>();
    for (const manifest of manifests) {
      const paths = DECLARATIONS.get(groupKindOf(manifest.object));
      const changed = paths ? changedAmong(paths, manifest, upgrade) : [];
      if (changed.length === 0) continue;
      reported.add(manifest.object);
      const isNew = !upgrade.facts.live.has(keyOf(manifest.object));
      const change = isNew ? "is new" : `changes in ${listed(changed.map(formatPath))}`;
      const message = `${change}, and pawl did not read the chart or manifests that it names, so nothing that it installs was checked`;
      yield { severity: "warning", ...placeOf(manifest, isNew ? [] : changed[0]), message, remedy: REMEDY };
    }
    for (const manifest of users.size > 0 ? manifests : []) {
      const { kind, metadata } = manifest.object;
      const user = users.get(inputKey(kind, metadata.namespace, metadata.name));
      const [path] = user && !reported.has(user) ? changedAmong(INPUTS.get(kind) ?? [], manifest, upgrade) : [];
      if (!user || !path) continue;
      const message = `changes what ${nameOf(user)} installs, and pawl did not read that chart, so nothing in it was checked`;
      yield { severity: "warning", ...placeOf(manifest, path), message, remedy: REMEDY };
    }
  },
};
