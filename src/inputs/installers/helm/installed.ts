import { CONFIG_MAP, SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { refOf } from "../../../core/k8s/object.js";
import { PawlError } from "../../../core/primitives/index.js";
import { objectAt, stringAt } from "../../../core/primitives/json.js";
import { describeRelease } from "../../../core/release/release.js";
import type { ClusterSurvey, Installed } from "../installer.js";
import { manifestsOfRecord, releaseIn, revisionOf, statusOf } from "./records.js";

/** Each record is decoded and let go, since a cluster may have hundreds. */
export async function findReleases({ list }: ClusterSurvey): Promise<Installed[]> {
  const found = new Map<string, Installed & { rank: number }>();
  const note = (record: KubeObject): boolean => {
    const id = { name: record.metadata.labels?.name ?? "", namespace: record.metadata.namespace ?? "" };
    const rank = (statusOf(record) === "deployed" ? 1e9 : 0) + revisionOf(record);
    if (rank < (found.get(describeRelease(id))?.rank ?? 0)) return false;
    found.set(describeRelease(id), { ...id, installer: { tool: "helm", ...id }, rank, ...contentOfRecord(record) });
    return false;
  };
  const labels = {
    matchLabels: { owner: "helm" },
    matchExpressions: [{ key: "status", operator: "NotIn", values: ["superseded", "uninstalled"] }],
  };
  await Promise.all([SECRET, CONFIG_MAP].map((type) => list(type, { labels, keep: note })));
  return [...found.values()];
}

function contentOfRecord(record: KubeObject): Partial<Installed> {
  try {
    const chartMetadata = objectAt(releaseIn(record), "chart", "metadata");
    const objects = manifestsOfRecord(record, undefined).map(({ object }) => refOf(object));
    return {
      package: stringAt(chartMetadata, "name"),
      version: stringAt(chartMetadata, "version"),
      chartMetadata,
      objects,
    };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return { listVersions: () => Promise.reject(error) };
  }
}
