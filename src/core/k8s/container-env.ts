import type { JsonObject } from "../primitives/json.js";
import { objectAt, objectsAt, stringAt, stringMapAt, valueAt } from "../primitives/json.js";
import { CONFIG_MAP, isKind, SECRET } from "./kinds.js";
import type { KubeObject, TypeRef } from "./object.js";
import { amountOf } from "./quantity.js";
import { containersOf } from "./workload.js";

/** What a kubelet knows when it starts a container. */
export interface PodContext {
  pod: KubeObject;
  /** A Secret or ConfigMap of the pod's namespace. */
  lookUp: (type: TypeRef, name: string) => KubeObject | undefined;
}

/** What a container without a limit is told. */
const NODE_RESOURCES: Record<string, string> = { cpu: "2", memory: "4Gi", "ephemeral-storage": "10Gi" };

/** A Secret's or a ConfigMap's values. */
export function bytesOf(object: KubeObject | undefined): Map<string, Buffer> {
  const decoded = (field: string, encoding: BufferEncoding): [string, Buffer][] =>
    Object.entries(stringMapAt(object, field)).map(([key, value]) => [key, Buffer.from(value, encoding)]);
  return new Map([
    ...decoded("data", object && isKind(object, SECRET) ? "base64" : "utf8"),
    ...decoded("binaryData", "base64"),
  ]);
}

function fieldValue(pod: KubeObject, path: string): string {
  // A pod's network holds only loopback, so no other address could be listened on.
  if (/^status\.(pod|host)IPs?$/.test(path)) return "127.0.0.1";
  const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(path) ?? [];
  if (map === undefined) return stringAt(pod, ...path.split(".")) ?? "";
  const entries = stringMapAt(pod.metadata, map);
  if (key !== undefined) return stringAt(entries, key) ?? "";
  return Object.keys(entries)
    .sort()
    .map((name) => `${name}=${JSON.stringify(entries[name])}`)
    .join("\n");
}

function resourceValue(pod: KubeObject, selector: JsonObject, own: JsonObject | undefined): string {
  const container = containersOf(pod).find(({ name }) => name === selector.containerName) ?? own;
  const [list = "", name = ""] = (stringAt(selector, "resource") ?? "").split(".");
  const amount = amountOf(
    valueAt(container, "resources", list, name) ?? (list === "limits" ? NODE_RESOURCES[name] : 0),
  );
  return String(Math.ceil((amount ?? 0) / (amountOf(selector.divisor) || 1)));
}

/** The value of a `fieldRef` or a `resourceFieldRef`. */
export function downwardValue(pod: KubeObject, source: unknown, container?: JsonObject): string | undefined {
  const [path, resource] = [stringAt(source, "fieldRef", "fieldPath"), objectAt(source, "resourceFieldRef")];
  return path === undefined ? resource && resourceValue(pod, resource, container) : fieldValue(pod, path);
}

/** `$(NAME)` is a variable's value, `$$` is `$`, and an unknown name stays as it is written. */
export function expanded(text: string, variables: ReadonlyMap<string, string>): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) =>
    name === undefined ? "$" : (variables.get(name) ?? whole),
  );
}

const SOURCES = [
  { type: SECRET, whole: "secretRef", key: "secretKeyRef" },
  { type: CONFIG_MAP, whole: "configMapRef", key: "configMapKeyRef" },
];

/** `given` with the variables that the container's spec sets. */
export function variablesOf(
  container: JsonObject,
  { pod, lookUp }: PodContext,
  given: Record<string, string>,
): Map<string, string> {
  const variables = new Map(Object.entries(given));
  const dataAt = (type: TypeRef, selector: unknown): Map<string, Buffer> => {
    const name = stringAt(selector, "name");
    return bytesOf(name === undefined ? undefined : lookUp(type, name));
  };
  for (const source of objectsAt(container, "envFrom")) {
    for (const [key, value] of SOURCES.flatMap(({ type, whole }) => [...dataAt(type, source[whole])]))
      variables.set(`${stringAt(source, "prefix") ?? ""}${key}`, value.toString());
  }
  for (const variable of objectsAt(container, "env")) {
    const from = objectAt(variable, "valueFrom");
    const [stored] = SOURCES.flatMap(
      ({ type, key }) => dataAt(type, from?.[key]).get(stringAt(from, key, "key") ?? "") ?? [],
    );
    const value = from
      ? (stored?.toString() ?? downwardValue(pod, from, container))
      : expanded(stringAt(variable, "value") ?? "", variables);
    if (value !== undefined) variables.set(stringAt(variable, "name") ?? "", value);
  }
  return variables;
}
