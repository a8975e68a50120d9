import { DAEMON_SET, DEPLOYMENT, isBuiltIn, isKind, JOB, POD, PVC, SECRET, STATEFUL_SET } from "../k8s/kinds.js";
import type { KubeObject, ObjectKey, Ref, TypeRef } from "../k8s/object.js";
import { groupKindOf, keyOf, refOf } from "../k8s/object.js";
import type { Scrubber } from "../k8s/secrets.js";
import { withStringDataEncoded } from "../k8s/secrets.js";
import { fieldsChanged } from "../plan/diff.js";
import { counted, groupBy, shortened } from "../primitives/index.js";
import { isJsonObject, isList, stringAt, valueAt } from "../primitives/json.js";
import type { NotChecked } from "../release/finding.js";
import type { RehearsedChange } from "../release/installation.js";
import type { FieldChange } from "../release/reports/plan-report.js";
import { workloadOfPod } from "./workloads.js";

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
  /** Whether it created objects of that kind and namespace with `generateName`. */
  wasGenerated?: (object: KubeObject) => boolean;
  /** What the upgrade itself writes or deletes. */
  release: ReadonlySet<ObjectKey>;
  /** What was applied between the two. A chart that is rendered twice may give an object twice. */
  applied?: readonly KubeObject[];
  scrub: Scrubber;
}

const ROLLING = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];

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
  const rolls = isKind(before, ...ROLLING) && stringAt(after, "spec", "updateStrategy", "type") !== "OnDelete";
  const inTemplate =
    rolls && before.metadata.generation !== after.metadata.generation ? templateFields(fields)[0] : undefined;
  if (inTemplate) return { ...common, effect: "restarted", path: inTemplate.path };
  return cause && { ...common, effect: "updated", path: cause.path };
}

/** A live value with what a manifest sets. An empty string sets nothing: it is a place for a certificate or the like. */
function overlaid(live: unknown, manifest: unknown): unknown {
  if (manifest === "" || manifest === null) return live;
  if (isList(manifest) && isList(live) && live.length === manifest.length)
    return manifest.map((item, index) => overlaid(live[index], item));
  if (!isJsonObject(manifest)) return manifest;
  const entries = Object.entries(manifest).map(([key, value]) => [key, overlaid(valueAt(live, key), value)] as const);
  return { ...(isJsonObject(live) && live), ...Object.fromEntries(entries) };
}

/** The fields in which a live object has not the value that its manifest sets. */
export function departuresFrom(manifest: KubeObject, live: KubeObject, scrub: Scrubber): FieldChange[] {
  const { apiVersion, metadata } = live;
  const applied = overlaid(live, withStringDataEncoded(manifest)) as KubeObject;
  return fieldsChanged({ ...applied, apiVersion, metadata }, live, scrub);
}

/** Of a change to data that the upgrade wrote too, the part that is the operator's. */
function operatorsPart(difference: Difference, manifests: readonly KubeObject[], scrub: Scrubber): Difference | [] {
  const { after, fields } = difference;
  if (!after) return [];
  const isOperators = (manifest: KubeObject): ((field: FieldChange) => boolean) => {
    const departures = departuresFrom(manifest, after, scrub).map(({ path }) => withoutItemMark(path));
    // No server gives a Secret a default, so a key that the manifest lacks and that is still there is the operator's.
    const unset = isKind(after, SECRET) ? fieldsChanged(withStringDataEncoded(manifest), after, scrub) : [];
    const paths = [...departures, ...unset.filter(({ before }) => before === undefined).map(({ path }) => path)];
    const isWithin = (inner: string, outer: string): boolean =>
      inner.startsWith(outer) && /^($|[.[ ])/.test(inner.slice(outer.length));
    return ({ path }) => paths.some((each) => isWithin(each, path) || isWithin(path, each));
  };
  const tests = manifests.map(isOperators);
  const own = fields.filter((field) => !field.path.startsWith("metadata") && tests.every((test) => test(field)));
  return own.length > 0 ? { ...difference, fields: own, path: own[0]?.path } : [];
}

/** The built-in workload whose pod it is. */
function makerOf(object: KubeObject): Ref | undefined {
  const owner = isKind(object, POD) ? workloadOfPod(object) : undefined;
  return owner && isKind(owner, ...ROLLING, JOB) ? owner : undefined;
}

function isGone(old: KubeObject, now: KubeObject | undefined): boolean {
  return now?.metadata.uid !== old.metadata.uid || now?.metadata.deletionTimestamp !== undefined;
}

/** What the operator changed, and the data that went in consequence. Status, and what controllers did besides, is left out. */
export function differencesIn(comparison: Comparison): Difference[] {
  const { before, after, wasWritten, wasGenerated, release, applied = [], scrub } = comparison;
  const manifests = groupBy(applied, keyOf);
  // The upgrade replaces these, whatever the operator writes to them.
  const isPodOfRelease = (object: KubeObject): boolean => {
    const maker = makerOf(object);
    return maker !== undefined && release.has(keyOf(maker));
  };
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
    const isLost = holdsData(old) && isGone(old, now);
    const counts = !isPodOfRelease(old) && (wasWritten(old) || (isLost && !descendsFromRelease(old)));
    const difference = counts ? differenceOf(old, now, scrub) : undefined;
    if (!difference || !release.has(key) || (isLost && wasWritten(old))) return difference ?? [];
    return holdsData(old) ? operatorsPart(difference, manifests.get(key) ?? [], scrub) : [];
  });
  // A workload's controller generates names too.
  const isGenerated = (object: KubeObject): boolean =>
    stringAt(object, "metadata", "generateName") !== undefined && !makerOf(object) && wasGenerated?.(object) === true;
  const created = [...after].filter(
    ([key, object]) =>
      !before.has(key) && !release.has(key) && !isPodOfRelease(object) && (wasWritten(object) || isGenerated(object)),
  );
  return [
    ...changed,
    ...created.map(
      ([, object]): Difference => ({ object: refOf(object), effect: "created", after: object, fields: [] }),
    ),
  ];
}

/** The kinds that two snapshots hold in different versions. */
export function versionGaps(before: Snapshot, after: Snapshot): NotChecked[] {
  const moved = [...before].flatMap(([key, old]) =>
    (after.get(key)?.apiVersion ?? old.apiVersion) === old.apiVersion ? [] : old,
  );
  return [...groupBy(moved, groupKindOf).values()].map(([{ kind, apiVersion }]) => ({
    what: `whether the new version overwrites any ${kind}`,
    why: `${apiVersion} is served no more, so they were not compared`,
  }));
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

/** An object's owners, from the outermost inwards. */
function ownersOf(
  object: KubeObject | undefined,
  byUid: ReadonlyMap<string | undefined, KubeObject>,
  below: Ref[] = [],
): Ref[] {
  const references = object?.metadata.ownerReferences ?? [];
  const owner = byUid.get((references.find(({ controller }) => controller) ?? references[0])?.uid ?? "");
  return owner && !below.some((each) => keyOf(each) === keyOf(owner))
    ? ownersOf(owner, byUid, [refOf(owner), ...below])
    : below;
}

/** The differences as a report has them. `objects` holds their owners. */
export function reportedChanges(differences: readonly Difference[], objects: readonly KubeObject[]): RehearsedChange[] {
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]));
  return differences.map(({ object, effect, path, before, after, fields }) => {
    const owners = ownersOf(before ?? after, byUid);
    // The marks of a deletion follow from a change, and never cause it.
    const causes =
      effect === "restarted"
        ? templateFields(fields)
        : fields.filter((each) => !each.path.startsWith("metadata.deletion"));
    return {
      object,
      effect,
      ...(path && { path: withoutItemMark(path) }),
      ...(causes.length > 0 && { cause: describeFields(causes) }),
      ...(owners.length > 0 && { owners }),
    };
  });
}
