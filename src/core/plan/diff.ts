import { contentOf } from "../k8s/content.js";
import { NAMESPACE } from "../k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../k8s/object.js";
import { type Scrubber, secretScrubber } from "../k8s/secrets.js";
import { canonicalJson, formatPath } from "../primitives/index.js";
import { type FieldPath, isJsonObject, isList, jsonEqual, stringAt, valueAt } from "../primitives/json.js";
import { type DryRun, type Facts, isOffline } from "../release/facts.js";
import { type FieldConflict, isPersonsEdit } from "../release/ownership/field-ownership.js";
import { bareObject, releaseOf } from "../release/ownership/labels.js";
import type { Release } from "../release/release.js";
import type { DetailOptions } from "../release/reports/details.js";
import type { FieldChange, ObjectChange } from "../release/reports/plan-report.js";
import type { Plan, Step } from "../release/step.js";
import { maskedTexts, revealedTexts } from "./field-texts.js";

interface Difference {
  path: FieldPath;
  /** Where `before` stands, since a list's item may have moved. */
  oldPath: FieldPath;
  /** As `path`, but with a list's items by name, which a reader finds more easily than by index. */
  label: string;
  before: unknown;
  after: unknown;
}

export interface DiffOptions extends DetailOptions {
  /** Leaves credentials in the diff, with a Secret's values decoded. Findings hide them all the same. */
  showSecrets?: boolean;
}

function namesOf(list: readonly unknown[]): string[] | undefined {
  const names = list.map((item) => stringAt(item, "name")).filter((name) => name !== undefined);
  return new Set(names).size === list.length ? names : undefined;
}

function indexesOf(names: readonly string[]): Map<string, number> {
  return new Map(names.map((name, index) => [name, index]));
}

/** A side that lacks the item has the index -1. */
function itemOf(at: Difference, name: string, oldIndex: number, index: number): Difference {
  return {
    path: [...at.path, index],
    oldPath: [...at.oldPath, oldIndex],
    label: `${at.label}[${name}]`,
    before: valueAt(at.before, oldIndex),
    after: valueAt(at.after, index),
  };
}

function* listDifferences(
  at: Difference,
  before: unknown[],
  after: unknown[],
  partial: boolean,
): Generator<Difference, void, void> {
  const [oldNames, newNames] = [namesOf(before), namesOf(after)];
  if (oldNames && newNames) {
    const [older, newer] = [indexesOf(oldNames), indexesOf(newNames)];
    for (const name of new Set([...oldNames, ...newNames])) {
      yield* differences(itemOf(at, name, older.get(name) ?? -1, newer.get(name) ?? -1), partial);
    }
    // Init containers run in order, and a variable can refer only to those before it.
    const [oldOrder, newOrder] = [
      oldNames.filter((name) => newer.has(name)),
      newNames.filter((name) => older.has(name)),
    ];
    if (!jsonEqual(oldOrder, newOrder))
      yield { ...at, label: `${at.label} (order)`, before: oldOrder, after: newOrder };
    return;
  }
  const [oldTexts, newTexts] = [before.map(canonicalJson), after.map(canonicalJson)];
  const lacking = (texts: string[], others: Set<string>): number[] =>
    texts.flatMap((text, index) => (others.has(text) ? [] : index));
  const [gone, added] = [lacking(oldTexts, new Set(newTexts)), lacking(newTexts, new Set(oldTexts))];
  if (gone.length + added.length === 0) yield at;
  for (const index of gone) yield itemOf(at, "", index, -1);
  for (const index of added) yield itemOf(at, "", -1, index);
}

/** A `partial` new value is a manifest, which lacks the server's defaults: what it does not set is no difference. */
function* differences(at: Difference, partial: boolean): Generator<Difference, void, void> {
  const { before, after } = at;
  if (jsonEqual(before, after)) return;
  if (isList(before) && isList(after)) return yield* listDifferences(at, before, after, partial);
  const isOpened = (value: unknown): boolean => isJsonObject(value) || (value === undefined && at.path.length <= 2);
  if (!isOpened(before) || !isOpened(after)) return yield at;
  for (const key of new Set([...(partial ? [] : Object.keys(before ?? {})), ...Object.keys(after ?? {})])) {
    const segment = formatPath([key]);
    const label = at.label === "" || segment.startsWith("[") ? `${at.label}${segment}` : `${at.label}.${segment}`;
    const [path, oldPath] = [
      [...at.path, key],
      [...at.oldPath, key],
    ];
    yield* differences({ path, oldPath, label, before: valueAt(before, key), after: valueAt(after, key) }, partial);
  }
}

function fieldChanges(
  live: KubeObject,
  wanted: KubeObject,
  dryRun: DryRun | undefined,
  scrub: Scrubber | undefined,
): FieldChange[] {
  const result = dryRun?.outcome === "accepted" ? dryRun.result : undefined;
  const root = { path: [], oldPath: [], label: "", before: contentOf(live), after: contentOf(result ?? wanted) };
  // What the former installer set is the old version, and nobody's edit.
  const isEdit = ({ resolution, manager }: FieldConflict): boolean =>
    resolution !== "yield" && (releaseOf(live) !== undefined || isPersonsEdit(manager));
  return [...differences(root, result === undefined)].map(({ path, oldPath, label, before, after }) => {
    const older = { object: live, path: oldPath, value: before };
    const newer = { object: result ?? wanted, path, value: after };
    const reclaimedFrom = dryRun?.conflicts.find(
      (conflict) => isEdit(conflict) && conflict.path?.every((segment, i) => segment === path[i]),
    )?.manager;
    return { path: label, ...(scrub ? maskedTexts(older, newer, scrub) : revealedTexts(older, newer)), reclaimedFrom };
  });
}

/** How two live states of an object differ, with no credential in it. */
export function fieldsChanged(before: KubeObject, after: KubeObject, scrub: Scrubber): FieldChange[] {
  const root = { path: [], oldPath: [], label: "", before: contentOf(before), after: contentOf(after) };
  return [...differences(root, false)].map((at) => ({
    path: at.label,
    ...maskedTexts(
      { object: before, path: at.oldPath, value: at.before },
      { object: after, path: at.path, value: at.after },
      scrub,
    ),
  }));
}

/** A new object's fields, as if it had been empty. */
function fieldsOfNew(object: KubeObject, scrub: Scrubber | undefined): FieldChange[] {
  return fieldChanges(bareObject(refOf(object)), object, undefined, scrub);
}

/** How two renderings of a release differ, with no credential in it. */
export function changesBetween(
  before: readonly KubeObject[],
  after: readonly KubeObject[],
  { details }: DetailOptions = {},
): ObjectChange[] {
  const scrub = secretScrubber([...before, ...after]);
  const [older, newer] = [before, after].map((objects) => new Map(objects.map((object) => [keyOf(object), object])));
  const changeOf = (object: KubeObject, change: ObjectChange["change"], fields: FieldChange[] = []): ObjectChange => ({
    object: refOf(object),
    change,
    fields,
    yielded: [],
  });
  return [
    ...before.filter((object) => !newer?.has(keyOf(object))).map((object) => changeOf(object, "delete")),
    ...after.flatMap((object) => {
      const old = older?.get(keyOf(object));
      const fields = old && fieldsChanged(old, object, scrub);
      if (!fields) return { ...changeOf(object, "create"), ...(details && { content: fieldsOfNew(object, scrub) }) };
      return fields.length === 0 ? [] : changeOf(object, "update", fields);
    }),
  ];
}

const WRITING: ReadonlySet<Step["action"]> = new Set(["create", "update", "unchanged", "widen", "trim", "run-hook"]);

/** Pawl makes the release namespace before the first step, even if the release does not ship it. */
function namespaceCreation(facts: Facts): ObjectChange[] {
  const object = { ...NAMESPACE, name: facts.id.namespace };
  const mayExist = isOffline(facts) || facts.live.has(keyOf(object)) || facts.unreadable.has(keyOf(object));
  return mayExist ? [] : [{ object, change: "create", fields: [], yielded: [] }];
}

/** What these steps change in the cluster as it is now, once for each object, with no credential in it. */
export function changesOf(plan: Plan, release: Release, facts: Facts, options: DiffOptions = {}): ObjectChange[] {
  const objects = [...release.manifests.map(({ object }) => object), ...facts.live.values()];
  const scrub = options.showSecrets ? undefined : secretScrubber(objects);
  const wanted = new Set(plan.objects.map(({ object }) => keyOf(object)));
  const removed = new Set(plan.steps.flatMap(({ action, object }) => (action === "remove" ? keyOf(object) : [])));
  const changes = plan.steps.flatMap((step): ObjectChange[] => {
    if (step.action === "delete" && !wanted.has(keyOf(step.object))) {
      return [{ object: step.object, change: "delete", fields: [], yielded: [] }];
    }
    const manifest = WRITING.has(step.action) && "index" in step ? release.manifests[step.index ?? -1] : undefined;
    if (!manifest) return [];
    const [key, object] = [keyOf(manifest.object), refOf(manifest.object)];
    const live = facts.live.get(key);
    if (!live || step.action === "run-hook")
      return [
        {
          object,
          change: "create",
          fields: [],
          yielded: [],
          ...(options.details && { content: fieldsOfNew(manifest.object, scrub) }),
        },
      ];
    if (facts.upToDate.has(key) && !removed.has(key)) return [];
    const dryRun = facts.dryRuns.get(manifest);
    const yielded = (dryRun?.conflicts ?? [])
      .filter(({ resolution }) => resolution === "yield")
      .map(({ path, field, manager }) => ({ path: path ? formatPath(path) : field, manager }));
    const change = removed.has(key) ? "recreate" : "update";
    return [{ object, change, fields: fieldChanges(live, manifest.object, dryRun, scrub), yielded }];
  });
  return [
    ...new Map([...namespaceCreation(facts), ...changes].map((change) => [keyOf(change.object), change])).values(),
  ];
}
