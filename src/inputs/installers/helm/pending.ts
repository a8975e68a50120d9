import { DoctorContext, LONG } from "../../../core/doctor/context.js";
import type { Diagnosis, Problem, RemedyLine } from "../../../core/doctor/diagnosis.js";
import { CONFIG_MAP, SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { groupBy, spanText } from "../../../core/primitives/index.js";

const UNFINISHED = new Set(["pending-install", "pending-upgrade", "pending-rollback", "uninstalling"]);

function label({ metadata }: KubeObject, key: string): string {
  return metadata.labels?.[key] ?? "";
}

/** An uninstall rewrites the record of a revision that may be months old. */
function changedAt(record: KubeObject): string | undefined {
  const modified = new Date(Number(label(record, "modifiedAt")) * 1000);
  return modified.getTime() > 0 ? modified.toISOString() : record.metadata.creationTimestamp;
}

function adviceFor({ commands }: DoctorContext, latest: KubeObject, records: readonly KubeObject[]): RemedyLine[] {
  const [name, { namespace }] = [label(latest, "name"), latest.metadata];
  if (label(latest, "status") === "uninstalling")
    return ["Then finish the uninstall:", commands.helm(namespace, "uninstall", name)];
  const good = ["deployed", "superseded"].flatMap((status) =>
    records.filter((each) => label(each, "status") === status),
  )[0];
  if (good)
    return [
      "Then go back to the last good revision, and upgrade again:",
      commands.helm(namespace, "rollback", name, label(good, "version")),
    ];
  return [
    "Then drop the unfinished revision's record, which keeps the release's objects, and run helm upgrade --install again:",
    commands.on("delete", latest),
  ];
}

/** Helm's labels tell it all, so no Secret's data is read. */
export const helmPending: Diagnosis = async (context) => {
  const query = { labels: { matchLabels: { owner: "helm" } }, metadataOnly: true };
  const lists = await Promise.all([SECRET, CONFIG_MAP].map((type) => context.list(type, query)));
  const newestFirst = lists
    .flatMap((list) => list ?? [])
    .filter((record) => /^[a-z0-9]/.test(label(record, "name")) && /^\d+$/.test(label(record, "version")))
    .sort((a, b) => Number(label(b, "version")) - Number(label(a, "version")));
  const releases = groupBy(newestFirst, (record) => `${record.metadata.namespace}/${label(record, "name")}`);
  return [...releases.values()].flatMap((records): Problem[] => {
    const [latest] = records;
    const status = label(latest, "status");
    if (!UNFINISHED.has(status) || !context.isOverdue(latest, changedAt(latest), LONG)) return [];
    return [
      {
        rule: "helm-pending",
        severity: "error",
        object: latest,
        cause: `the Helm release ${label(latest, "name")} was left ${status}, so Helm refuses to upgrade it`,
        evidence: [
          `revision ${label(latest, "version")} has been ${status} for ${spanText(context.since(changedAt(latest)))}`,
        ],
        remedy: [
          "Make sure that no helm is still at work on it, as one with a long --timeout may be.",
          ...adviceFor(context, latest, records),
        ],
      },
    ];
  });
};
