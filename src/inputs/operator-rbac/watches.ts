import { apiVersionOf, groupOf, type KubeObject, type TypeRef, versionOf } from "../../core/k8s/object.js";
import { InputError, type Origin } from "../../core/primitives/index.js";
import {
  isJsonObject,
  isList,
  type JsonObject,
  objectAt,
  objectsAt,
  stringAt,
  stringsAt,
  valueAt,
} from "../../core/primitives/json.js";
import type { NeedList, Site } from "./need-list.js";
import type { OperatorFiles } from "./operator-files.js";
import { SETTING } from "./partial-value.js";

export interface Watch {
  type: TypeRef;
  /** The entry as written. */
  entry: JsonObject;
  site: Site;
}

function watchOf(entry: unknown, origin: Origin): Watch {
  const [version, kind] = [stringAt(entry, "version"), stringAt(entry, "kind")];
  if (!isJsonObject(entry) || !version || !kind) throw new InputError("a watch needs a version and a kind", origin);
  if (!["role", "playbook", "chart"].some((key) => stringAt(entry, key))) {
    throw new InputError("a watch needs a role, a playbook or a chart", origin);
  }
  const type = { apiVersion: apiVersionOf(stringAt(entry, "group") ?? "", version), kind };
  if (!/^[\w./-]+$/.test(type.apiVersion + kind)) {
    throw new InputError("a watch's group, version and kind are letters, digits, dots and dashes", origin);
  }
  return { type, entry, site: { reason: `the watch on ${kind}`, origin } };
}

export function readWatches(files: OperatorFiles): Watch[] {
  const file = files.nameOf(files.watchesFile);
  const document = files.yaml(files.watchesFile);
  if (!document || !isList(document.value) || document.value.length === 0) {
    throw new InputError("expected a list of watches", { file, line: document?.line ?? 1 });
  }
  return document.value.map((entry, index) => watchOf(entry, { file, line: document.lineOf([index]) }));
}

/** What the SDK's controller does with the watched kind itself. */
export function addControllerNeeds({ type, entry, site }: Watch, list: NeedList): void {
  list.add(site, { type }, ["get", "list", "watch"]);
  if (entry.manageStatus !== false) list.add(site, { type, subresource: "status" }, ["update"]);
  // A Helm operator always adds a finalizer.
  if (entry.finalizer || entry.chart) list.add(site, { type }, ["update"]);
}

function defaultsOf(schema: unknown): JsonObject {
  const entries = Object.entries(objectAt(schema, "properties") ?? {}).flatMap(
    ([key, property]): [string, unknown][] => {
      const value = valueAt(property, "default");
      // Every custom resource sets a required field, so the image's default for it never holds.
      if (value === undefined) return stringsAt(schema, "required").includes(key) ? [[key, SETTING]] : [];
      return [[key, isJsonObject(value) ? { ...defaultsOf(property), ...value } : value]];
    },
  );
  return Object.fromEntries(entries);
}

/** The spec of a custom resource that sets nothing, once the API server has filled it in. */
export function defaultSpecOf({ apiVersion, kind }: TypeRef, crds: readonly KubeObject[]): JsonObject {
  const crd = crds.find(
    ({ spec }) => stringAt(spec, "group") === groupOf(apiVersion) && stringAt(spec, "names", "kind") === kind,
  );
  const version = objectsAt(crd, "spec", "versions").find(({ name }) => name === versionOf(apiVersion));
  return defaultsOf(valueAt(version, "schema", "openAPIV3Schema", "properties", "spec"));
}
