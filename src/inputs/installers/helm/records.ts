import { gunzipSync } from "node:zlib";
import { ApiCatalog } from "../../../core/k8s/api-catalog.js";
import { CONFIG_MAP, isKind, isKnownClusterScoped, SECRET } from "../../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject, refOf } from "../../../core/k8s/object.js";
import { PawlError, parseJson, stringifyJson } from "../../../core/primitives/index.js";
import { objectAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { type ClusterReader, ifAllowed, type LookupOptions, required } from "../../../core/release/cluster-reader.js";
import { placeObject } from "../../../core/release/placement.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import type { ChartValues } from "../../../core/release/values/chart-values.js";
import { manifestOf, unlisted } from "../../sources/manifests.js";
import { parseYamlDocuments } from "../../sources/yaml/documents.js";

const MAX_RECORD_BYTES = 256 * 2 ** 20;

function label({ metadata }: KubeObject, key: string): string | undefined {
  return metadata.labels?.[key];
}

export const statusOf = (record: KubeObject): string => label(record, "status") ?? "";
export const revisionOf = (record: KubeObject): number => Number(label(record, "version"));

/** The objects in which Helm keeps a release's revisions, oldest first. */
export async function readHelmRecords(
  cluster: ClusterReader,
  { name, namespace }: { name: string; namespace?: string },
  options?: LookupOptions,
): Promise<KubeObject[]> {
  const query = { labels: { matchLabels: { owner: "helm", name } }, ...options };
  const lists = await Promise.all([SECRET, CONFIG_MAP].map((type) => cluster.list({ ...type, namespace }, query)));
  return lists.flatMap((list) => required(list)).sort((a, b) => revisionOf(a) - revisionOf(b));
}

/** The names of a namespace's deployed releases, as far as they may be read. */
export async function listHelmReleases(cluster: ClusterReader, namespace: string): Promise<string[]> {
  const query = { labels: { matchLabels: { owner: "helm", status: "deployed" } }, metadataOnly: true };
  const records = ifAllowed(await cluster.list({ ...SECRET, namespace }, query)) ?? [];
  return [...new Set(records.map((record) => label(record, "name") ?? ""))];
}

/** A large chart's record takes a tenth of a second to decode. */
const decoded = new WeakMap<KubeObject, unknown>();

export function releaseIn(record: KubeObject): unknown {
  if (decoded.has(record)) return decoded.get(record);
  const stored = stringAt(record, "data", "release") ?? "";
  const packed = Buffer.from(isKind(record, SECRET) ? Buffer.from(stored, "base64").toString() : stored, "base64");
  try {
    decoded.set(record, parseJson(gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString()));
    return decoded.get(record);
  } catch {
    throw new PawlError(
      `Helm's record ${fullNameOf(record)} cannot be decoded, so pawl cannot tell what Helm installed`,
    );
  }
}

const parsed = new WeakMap<KubeObject, Manifest[]>();

/** Helm installed the last of two objects that ran together, and nobody can correct its record. */
function manifestsOfText(text: string, record: KubeObject, apis: ApiCatalog | undefined): Manifest[] {
  const file = fullNameOf(record);
  return parseYamlDocuments(text, file)
    .flatMap((each) => unlisted({ ...each, file, repeatAt: undefined }))
    .map(manifestOf)
    .map(({ object, origin }) => ({
      object: placeObject(
        object,
        record.metadata.namespace ?? "",
        apis?.findAnyVersion(object)?.namespaced ?? !isKnownClusterScoped(object),
      ),
      origin,
    }));
}

/** The objects that one revision installed. */
export function manifestsOfRecord(record: KubeObject, apis: ApiCatalog | undefined): Manifest[] {
  const manifests = parsed.get(record) ?? manifestsOfText(stringAt(releaseIn(record), "manifest") ?? "", record, apis);
  parsed.set(record, manifests);
  return manifests;
}

export function hooksOfRecord(record: KubeObject, apis: ApiCatalog | undefined): Manifest[] {
  const hooks = objectsAt(releaseIn(record), "hooks");
  return hooks.flatMap((hook) => manifestsOfText(stringAt(hook, "manifest") ?? "", record, apis));
}

export function outcomeOfRecord(record: KubeObject): { succeeded: boolean; version: string; deployedAt: string } {
  const release = releaseIn(record);
  const time = [stringAt(release, "info", "last_deployed"), record.metadata.creationTimestamp].map((text) =>
    Date.parse(text ?? ""),
  );
  return {
    succeeded: ["deployed", "superseded"].includes(statusOf(record)),
    version: stringAt(release, "chart", "metadata", "version") ?? "",
    deployedAt: new Date(time.find(Boolean) ?? 0).toISOString(),
  };
}

export function valuesOfRecord(record: KubeObject): ChartValues {
  const release = releaseIn(record);
  return {
    chart: stringAt(release, "chart", "metadata", "name") ?? "",
    appVersion: stringAt(release, "chart", "metadata", "appVersion"),
    supplied: objectAt(release, "config") ?? {},
    integers: [],
    defaults: objectAt(release, "chart", "values") ?? {},
  };
}

/** What `helm upgrade` starts from. */
export interface HelmRevision {
  record: KubeObject;
  /** The metadata of the newest record, which may be a later one that did not succeed. */
  latest: KubeObject;
  revision: number;
  /** The chart's. */
  version: string | undefined;
  /** By their path in the chart. */
  templates: Map<string, Buffer>;
  values: ChartValues;
}

function filesIn(record: KubeObject, section: "templates" | "files"): [string, Buffer][] {
  return objectsAt(releaseIn(record), "chart", section).map((file) => [
    stringAt(file, "name") ?? "",
    Buffer.from(stringAt(file, "data") ?? "", "base64"),
  ]);
}

/** The files of a revision's chart. Undefined if it had subcharts, which Helm does not store. */
export function chartFilesOf({ record, templates, values }: HelmRevision): Map<string, Uint8Array> | undefined {
  const metadata = objectAt(releaseIn(record), "chart", "metadata");
  if (objectsAt(metadata, "dependencies").length > 0 || templates.size === 0) return undefined;
  return new Map([...templates, ...filesIn(record, "files")])
    .set("Chart.yaml", Buffer.from(stringifyJson(metadata)))
    .set("values.yaml", Buffer.from(stringifyJson(values.defaults)));
}

/** The last revision that was deployed, and else the latest. Undefined if there is no such release, or it was uninstalled. */
export async function readCurrentRevision(cluster: ClusterReader, id: ReleaseId): Promise<HelmRevision | undefined> {
  const records = await readHelmRecords(cluster, id, { metadataOnly: true });
  const latest = records.at(-1);
  if (!latest || statusOf(latest) === "uninstalled") return undefined;
  const record = required(
    await cluster.get(refOf(records.findLast((each) => statusOf(each) === "deployed") ?? latest)),
  );
  return (
    record && {
      record,
      latest,
      revision: revisionOf(record),
      version: outcomeOfRecord(record).version,
      templates: new Map(filesIn(record, "templates")),
      values: valuesOfRecord(record),
    }
  );
}
