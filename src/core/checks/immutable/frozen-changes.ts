import { CONFIG_MAP, isKind, PVC, SECRET } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { amountOf } from "../../k8s/quantity.js";
import { withStringDataEncoded } from "../../k8s/secrets.js";
import { formatPath, listed, shortened, stringifyJson } from "../../primitives/index.js";
import { type FieldPath, isJsonObject, isList, jsonEqual, objectAt, valueAt } from "../../primitives/json.js";
import { valueText } from "../value-text.js";
import { type FrozenField, frozenFieldsOf } from "./frozen-fields.js";
import { normalForm } from "./normal-form.js";

/** A change that the server refuses in an update. */
export interface FrozenChange {
  /** Of the immutable field as a whole, as the server names it. */
  path: FieldPath;
  message: string;
  /** The server would take the opposite change. */
  oneWay?: boolean;
}

/** Small enough to show whole. In the others, the first difference is shown. */
const SHOWN_WHOLE = new Set(["selector", "roleRef"]);
const MAX_WHOLE_LENGTH = 400;

function firstDifference(before: unknown, after: unknown): FieldPath {
  const keys: FieldPath =
    isJsonObject(before) && isJsonObject(after)
      ? Object.keys({ ...before, ...after })
      : isList(before) && isList(after)
        ? [...(before.length > after.length ? before : after).keys()]
        : [];
  const key = keys.find((each) => !jsonEqual(valueAt(before, each), valueAt(after, each)));
  return key === undefined ? [] : [key, ...firstDifference(valueAt(before, key), valueAt(after, key))];
}

function contentChanges(before: KubeObject, after: KubeObject, field: string): FrozenChange[] {
  const [was, is] = [objectAt(before, field) ?? {}, objectAt(after, field) ?? {}];
  const keys = Object.keys({ ...was, ...is }).filter((key) => valueAt(was, key) !== valueAt(is, key));
  if (keys.length === 0) return [];
  return [{ path: [field], message: `is marked immutable, and would change in ${listed(keys)}` }];
}

function changesOf(before: KubeObject, after: KubeObject, field: FrozenField): FrozenChange[] {
  const { path, otherwise, assigned, setOnce, essence = (value) => value } = field;
  const name = String(path.at(-1));
  if (isKind(after, SECRET, CONFIG_MAP) && /data$/i.test(name)) return contentChanges(before, after, name);
  const [rawWas, rawIs] = [before, after].map((object) => essence(valueAt(object, ...path)));
  const [was, is] = [rawWas, rawIs].map((value) => normalForm(value, name) ?? otherwise);
  if (jsonEqual(was, is) || (assigned && is === undefined) || (setOnce && was === undefined)) return [];
  if (name === "immutable") return [{ path, message: "cannot be made mutable again", oneWay: true }];

  const within = SHOWN_WHOLE.has(name) ? [] : firstDifference(was, is);
  const show = (raw: unknown, normal: unknown): string => {
    const value = valueAt(raw, ...within) ?? valueAt(normal, ...within);
    if (value === undefined) return "unset";
    if (SHOWN_WHOLE.has(name)) return shortened(stringifyJson(value), MAX_WHOLE_LENGTH);
    return valueText(value, within, raw);
  };
  const subject = within.length > 0 ? `${formatPath(within)} in it` : "it";
  return [
    { path, message: `is immutable, and ${subject} would change from ${show(rawWas, was)} to ${show(rawIs, is)}` },
  ];
}

function shrinkage(before: KubeObject, after: KubeObject): FrozenChange[] {
  const path = ["spec", "resources", "requests", "storage"];
  const [was, is] = [valueAt(before, ...path), valueAt(after, ...path)];
  // A request may be taken back as far as what the volume has, to recover from a failed expansion.
  const capacity = amountOf(valueAt(before, "status", "capacity", "storage"));
  const [from = 0, to = Infinity] = [amountOf(was), amountOf(is)];
  if (!isKind(after, PVC) || to >= from || (capacity !== undefined && to > capacity)) return [];
  return [{ path, message: `cannot shrink from ${valueText(was)} to ${valueText(is)}`, oneWay: true }];
}

/** What an update from `before` to `after` may not do. Either may be a manifest, or have the server's defaults. */
export function frozenChanges(before: KubeObject, after: KubeObject): FrozenChange[] {
  const [was, is] = [withStringDataEncoded(before), withStringDataEncoded(after)];
  return [...frozenFieldsOf(was, is).flatMap((field) => changesOf(was, is, field)), ...shrinkage(was, is)];
}
