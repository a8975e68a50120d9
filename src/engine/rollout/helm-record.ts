import { gunzipSync } from "node:zlib";
import { CONFIG_MAP, isKind, SECRET } from "../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/errors.js";
import { numberAt, objectAt, objectsAt, stringAt } from "../../core/primitives/json.js";
import { parseJson } from "../../core/primitives/json-text.js";
import type { ChartValues } from "../../core/release/values/chart-values.js";
import { listAll, type Reader } from "../../io/kube/reading.js";

const LARGEST_RECORD_BYTES = 256 * 2 ** 20;

/** The objects in which Helm keeps a release's revisions, oldest first. */
export async function helmRecordOf(reader: Reader, name: string, namespace: string | undefined): Promise<KubeObject[]> {
  const labelSelector = `owner=helm,name=${name}`;
  const lists = [SECRET, CONFIG_MAP].map((type) => listAll(reader, { ...type, namespace }, { labelSelector }));
  const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
  return (await Promise.all(lists)).flat().sort((a, b) => revisionOf(a) - revisionOf(b));
}

function releaseIn(record: KubeObject): unknown {
  const stored = stringAt(record, "data", "release") ?? "";
  const packed = Buffer.from(isKind(record, SECRET) ? Buffer.from(stored, "base64").toString() : stored, "base64");
  try {
    return parseJson(gunzipSync(packed, { maxOutputLength: LARGEST_RECORD_BYTES }).toString());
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

/** What one revision was rendered from. */
export interface HelmRevision {
  revision: number;
  /** The chart's. */
  version: string | undefined;
  /** By their path in the chart. */
  templates: Map<string, Buffer>;
  values: ChartValues;
}

export function revisionIn(record: KubeObject): HelmRevision {
  const release = releaseIn(record);
  const templates = objectsAt(release, "chart", "templates").map(
    (file) => [stringAt(file, "name") ?? "", Buffer.from(stringAt(file, "data") ?? "", "base64")] as const,
  );
  return {
    revision: numberAt(release, "version") ?? 0,
    version: stringAt(release, "chart", "metadata", "version"),
    templates: new Map(templates),
    values: {
      chart: stringAt(release, "chart", "metadata", "name") ?? "",
      supplied: objectAt(release, "config") ?? {},
      integers: [],
      defaults: objectAt(release, "chart", "values") ?? {},
    },
  };
}
