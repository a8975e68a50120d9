import { CSV } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { PawlError } from "../../../core/primitives/index.js";
import { type JsonObject, objectAt, stringsAt } from "../../../core/primitives/json.js";
import { loadBundle } from "../../../inputs/repositories/olm/index.js";
import type { Context } from "../../../io/runtime/context.js";
import { NOTES, namespaceOf, noteOn, PREFIX } from "./api.js";
import type { Catalogs } from "./catalogs.js";
import type { BundleObjects } from "./operator-source.js";
import { packageLabel } from "./package-label.js";

export function csvNameIn(plan: KubeObject): string {
  return stringsAt(plan, "spec", "clusterServiceVersionNames")[0] ?? "";
}

/** Published CSVs have numbers and booleans where the server takes only text. */
function asText(map: JsonObject = {}): Record<string, string> {
  const entries = Object.entries(map).filter(([, value]) => value !== null);
  return Object.fromEntries(
    entries.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}

/** Only a Subscription's owner may waive a rule, and never a bundle for itself. */
function withoutNotes(annotations: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !key.startsWith(PREFIX)));
}

function csvFor(plan: KubeObject, written: JsonObject): KubeObject {
  const [namespace, packageName = ""] = [namespaceOf(plan), noteOn(plan, "package")];
  return {
    ...CSV,
    metadata: {
      name: csvNameIn(plan),
      namespace,
      labels: { ...asText(objectAt(written, "metadata", "labels")), ...packageLabel(packageName, namespace) },
      annotations: {
        ...withoutNotes(asText(objectAt(written, "metadata", "annotations"))),
        [NOTES.package]: packageName,
        [NOTES.fromCatalog]: noteOn(plan, "catalog") ?? "",
      },
    },
    spec: written.spec,
  };
}

/** The CSV that an InstallPlan would create, and the rest of its bundle. Undefined until its catalog has been read. */
export async function bundleFor(
  plan: KubeObject,
  catalogs: Catalogs,
  { signal }: Context,
): Promise<{ csv: KubeObject; bundleObjects: BundleObjects } | undefined> {
  const key = noteOn(plan, "catalog") ?? "";
  const { catalog, options } = catalogs.get(key) ?? {};
  if (!catalog) return undefined;
  const bundle = catalog.packages.get(noteOn(plan, "package") ?? "")?.bundles.get(csvNameIn(plan));
  if (!bundle) throw new PawlError(`the catalog ${key} no longer has ${csvNameIn(plan)}`);
  const { csv, objects } = await loadBundle(bundle, { ...options, signal });
  return { csv: csvFor(plan, csv), bundleObjects: { objects } };
}
