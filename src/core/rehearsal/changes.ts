import { DAEMON_SET, DEPLOYMENT, isBuiltIn, isKind, PVC, SECRET, STATEFUL_SET } from "../k8s/kinds.js";
import type { KubeObject, ObjectKey, TypeRef } from "../k8s/object.js";
import { keyOf, refOf } from "../k8s/object.js";
import type { Scrubber } from "../k8s/secrets.js";
import { fieldsChanged } from "../plan/diff.js";
import { counted, shortened } from "../primitives/index.js";
import { stringAt } from "../primitives/json.js";
import type { RehearsedChange } from "../release/installation.js";
import type { FieldChange } from "../release/reports/plan-report.js";

/** The objects of a copy at one moment. */
export type Snapshot = ReadonlyMap<ObjectKey, KubeObject>;

export interface Difference extends RehearsedChange {
  before?: KubeObject;
  after?: KubeObject;
  fields: FieldChange[];
}

export interface Comparison {
  before: Snapshot;
  after: Snapshot;
  /** Whether the operator wrote to the object. */
  wasWritten: (object: KubeObject) => boolean;
  /** What the upgrade itself writes or deletes. */
  release: ReadonlySet<ObjectKey>;
  scrub: Scrubber;
}

export function holdsData(type: TypeRef): boolean {
  return isKind(type, PVC, SECRET) || !isBuiltIn(type);
}

/** The changes of a pod template, those of its main containers first. */
export function templateFields(fields: readonly FieldChange[]): FieldChange[] {
  const rankOf = ({ path }: FieldChange): number =>
    ["spec.template.spec.containers", "spec.template.spec", "spec.template"].findIndex((prefix) =>
      path.startsWith(prefix),
    );
  return fields.filter((field) => rankOf(field) >= 0).sort((a, b) => rankOf(a) - rankOf(b));
}

function differenceOf(before: KubeObject, after: KubeObject | undefined, scrub: Scrubber): Difference | undefined {
  const object = refOf(before);
  const isGoing = after?.metadata.deletionTimestamp !== undefined && !before.metadata.deletionTimestamp;
  if (!after || (isGoing && after.metadata.uid === before.metadata.uid))
    return { object, effect: "deleted", before, fields: [] };
  // Two versions of an API spell the same content differently.
  const fields = before.apiVersion === after.apiVersion ? fieldsChanged(before, after, scrub) : [];
  const common = { object, before, after, fields };
  const cause = fields.find(({ path }) => !path.startsWith("metadata")) ?? fields[0];
  if (before.metadata.uid !== after.metadata.uid) return { ...common, effect: "recreated", path: cause?.path };
  const rolls =
    isKind(before, DEPLOYMENT, STATEFUL_SET, DAEMON_SET) &&
    stringAt(after, "spec", "updateStrategy", "type") !== "OnDelete";
  const inTemplate =
    rolls && before.metadata.generation !== after.metadata.generation ? templateFields(fields)[0] : undefined;
  if (inTemplate) return { ...common, effect: "restarted", path: inTemplate.path };
  return cause && { ...common, effect: "updated", path: cause.path };
}

/** What the operator changed, and the data that went in consequence. Status, and what controllers did besides, is left out. */
export function differencesIn({ before, after, wasWritten, release, scrub }: Comparison): Difference[] {
  const byUid = new Map([...before.values()].map((object) => [object.metadata.uid, object]));
  const descendsFromRelease = (object: KubeObject | undefined, depth = 0): boolean =>
    object !== undefined &&
    (release.has(keyOf(object)) ||
      (depth < 8 &&
        (object.metadata.ownerReferences ?? []).some(({ uid }) => descendsFromRelease(byUid.get(uid), depth + 1))));
  const changed = [...before].flatMap(([key, old]) => {
    const now = after.get(key);
    if (now?.metadata.resourceVersion === old.metadata.resourceVersion && now?.metadata.uid === old.metadata.uid)
      return [];
    const isLost =
      holdsData(old) && (now?.metadata.uid !== old.metadata.uid || now?.metadata.deletionTimestamp !== undefined);
    const counts = wasWritten(old) || (isLost && !descendsFromRelease(old));
    const difference = counts ? differenceOf(old, now, scrub) : undefined;
    // The upgrade wrote the release's own objects too, so the operator's part in a change of theirs cannot be told.
    const isUpgrades = release.has(key) && !(isLost && wasWritten(old));
    return difference && !isUpgrades ? difference : [];
  });
  const created = [...after].filter(([key, object]) => !before.has(key) && !release.has(key) && wasWritten(object));
  return [
    ...changed,
    ...created.map(
      ([, object]): Difference => ({ object: refOf(object), effect: "created", after: object, fields: [] }),
    ),
  ];
}

/** A diff marks a list's item that has no name with `[]`. */
export function withoutItemMark(path: string): string {
  return path.replace(/\[\]$/, "");
}

const MAX_VALUE_LENGTH = 100;

/** `containers[db].args gains --checksums`. */
export function describeFields(fields: readonly FieldChange[]): string {
  const clauses = fields.map(({ path, before, after }) => {
    const field = path.replace(/^spec\.(template\.(spec\.)?)?/, "");
    // Of two versions of one image, the tags say it all.
    const [repository = ""] = (path.endsWith(".image") && /^.*:(?=[^/]*$)/.exec(before ?? "")) || [];
    const start = after?.startsWith(repository) ? repository.length : 0;
    const [older, newer] = [before, after].map(
      (text) => text && shortened(text.slice(start).replace(/\s+/g, " "), MAX_VALUE_LENGTH),
    );
    const list = field.endsWith("[]") && withoutItemMark(field);
    if (older === undefined) return list ? `${list} gains ${newer}` : `${field} is set to ${newer}`;
    if (newer === undefined) return list ? `${list} loses ${older}` : `${field} is removed`;
    return `${field} changes from ${older} to ${newer}`;
  });
  return (
    clauses.slice(0, 3).join("; ") + (clauses.length > 3 ? `; and ${counted(clauses.length - 3, "more change")}` : "")
  );
}
