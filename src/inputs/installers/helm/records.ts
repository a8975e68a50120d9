import { gunzipSync } from "node:zlib";
import { CONFIG_MAP, isKind, SECRET } from "../../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../../core/k8s/object.js";
import { PawlError, parseJson } from "../../../core/primitives/index.js";
import { numberAt, objectAt, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { type ClusterReader, ifAllowed, required } from "../../../core/release/cluster-reader.js";
import type { ChartValues } from "../../../core/release/values/chart-values.js";

const MAX_RECORD_BYTES = 256 * 2 ** 20;

function label({ metadata }: KubeObject, key: string): string | undefined {
  return metadata.labels?.[key];
}

/** The objects in which Helm keeps a release's revisions, oldest first. */
export async function readHelmRecords(
  cluster: ClusterReader,
  { name, namespace }: { name: string; namespace?: string },
): Promise<KubeObject[]> {
  const labels = { matchLabels: { owner: "helm", name } };
  const lists = await Promise.all([SECRET, CONFIG_MAP].map((type) => cluster.list({ ...type, namespace }, { labels })));
  return lists
    .flatMap((list) => required(list))
    .sort((a, b) => Number(label(a, "version")) - Number(label(b, "version")));
}

/** The names of a namespace's deployed releases, as far as they may be read. */
export async function listHelmReleases(cluster: ClusterReader, namespace: string): Promise<string[]> {
  const query = { labels: { matchLabels: { owner: "helm", status: "deployed" } }, metadataOnly: true };
  const records = ifAllowed(await cluster.list({ ...SECRET, namespace }, query)) ?? [];
  return [...new Set(records.map((record) => label(record, "name") ?? ""))];
}

function releaseIn(record: KubeObject): unknown {
  const stored = stringAt(record, "data", "release") ?? "";
  const packed = Buffer.from(isKind(record, SECRET) ? Buffer.from(stored, "base64").toString() : stored, "base64");
  try {
    return parseJson(gunzipSync(packed, { maxOutputLength: MAX_RECORD_BYTES }).toString());
  } catch {
    throw new PawlError(
      `Helm's record ${fullNameOf(record)} cannot be decoded, so pawl cannot tell what Helm installed`,
    );
  }
}

/** The YAML that one revision installed. */
export function manifestIn(record: KubeObject): string {
  return stringAt(releaseIn(record), "manifest") ?? "";
}

/** What the current revision was rendered from. */
export interface HelmRevision {
  revision: number;
  /** The chart's. */
  version: string | undefined;
  /** By their path in the chart. */
  templates: Map<string, Buffer>;
  values: ChartValues;
  /** It was deployed, and no later one was begun. */
  isSettled: boolean;
}

/** Undefined if there is no such release, or it was uninstalled. */
export function currentRevisionIn(records: readonly KubeObject[]): HelmRevision | undefined {
  const latest = records.at(-1);
  if (!latest || label(latest, "status") === "uninstalled") return undefined;
  const release = releaseIn(records.findLast((record) => label(record, "status") === "deployed") ?? latest);
  const templates = objectsAt(release, "chart", "templates").map(
    (file) => [stringAt(file, "name") ?? "", Buffer.from(stringAt(file, "data") ?? "", "base64")] as const,
  );
  return {
    revision: numberAt(release, "version") ?? 0,
    version: stringAt(release, "chart", "metadata", "version"),
    templates: new Map(templates),
    isSettled: label(latest, "status") === "deployed",
    values: {
      chart: stringAt(release, "chart", "metadata", "name") ?? "",
      supplied: objectAt(release, "config") ?? {},
      integers: [],
      defaults: objectAt(release, "chart", "values") ?? {},
    },
  };
}
