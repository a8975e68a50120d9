import type { FieldPath, JsonObject } from "../primitives/json.js";
import { booleanAt, numberAt, objectAt, objectsAt, stringAt, stringMapAt, stringsAt } from "../primitives/json.js";
import { INGRESS, isKind, POD, SERVICE } from "./kinds.js";
import { formatSelector } from "./label-selector.js";
import type { KubeObject, Ref, TypeRef } from "./object.js";
import { scaleTargetOf } from "./workload.js";

/** What a field of an object leads to: one object by its name, or the pods or Services that a selector picks. */
export interface Reference {
  from: KubeObject;
  path: FieldPath;
  /** Tells it from the object's other references, and stays the same from one version to the next. */
  role: string;
  to: { ref: Ref } | Selection;
  /** A port that the target must have. Of a pod's ports only a name counts, since a container need declare none. */
  port?: string | number;
}

export interface Selection {
  type: TypeRef;
  /** A LabelSelector. */
  selector: JsonObject;
  /** Absent for every namespace. */
  namespaces?: readonly (string | undefined)[];
}

type Field = Omit<Reference, "from">;

function selectionIn({ metadata }: KubeObject, type: TypeRef, selector: JsonObject | undefined): Selection | undefined {
  return selector && formatSelector(selector) !== "" ? { type, selector, namespaces: [metadata.namespace] } : undefined;
}

/** The selector, and each port by name in `list`. */
function selectionFields(
  object: KubeObject,
  to: Selection | undefined,
  [list, key]: readonly [string, string],
): Field[] {
  if (!to) return [];
  const ports = objectsAt(object, "spec", list).flatMap((entry, index) => {
    const port = stringAt(entry, key);
    const role = `port ${String(entry.name ?? entry.port)}`;
    return port && !/^\d+$/.test(port) ? { path: ["spec", list, index, key], role, to, port } : [];
  });
  return [{ path: ["spec", "selector"], role: "selector", to }, ...ports];
}

function ofService(service: KubeObject): Field[] {
  if (stringAt(service, "spec", "type") === "ExternalName") return [];
  const matchLabels = stringMapAt(service, "spec", "selector");
  return selectionFields(service, selectionIn(service, POD, { matchLabels }), ["ports", "targetPort"]);
}

function ofMonitor(type: TypeRef, list: string): (monitor: KubeObject) => Field[] {
  return (monitor) => {
    const own = selectionIn(monitor, type, objectAt(monitor, "spec", "selector"));
    const named = stringsAt(monitor, "spec", "namespaceSelector", "matchNames");
    const namespaces = booleanAt(monitor, "spec", "namespaceSelector", "any")
      ? undefined
      : named.length > 0
        ? named
        : own?.namespaces;
    return selectionFields(monitor, own && { ...own, namespaces }, [list, "port"]);
  };
}

function ofIngress(ingress: KubeObject): Field[] {
  const backends = objectsAt(ingress, "spec", "rules").flatMap((rule, index) =>
    objectsAt(rule, "http", "paths").map(({ path }, inner) => ({
      path: ["spec", "rules", index, "http", "paths", inner, "backend", "service"],
      role: `${stringAt(rule, "host")} ${stringAt(path)}`,
    })),
  );
  return [{ path: ["spec", "defaultBackend", "service"], role: "default" }, ...backends].flatMap(({ path, role }) => {
    const [name, port] = [
      stringAt(ingress, ...path, "name"),
      stringAt(ingress, ...path, "port", "name") ?? numberAt(ingress, ...path, "port", "number"),
    ];
    // AWS's controller takes this for an action that an annotation defines.
    if (!name || port === "use-annotation") return [];
    return { path, role, port, to: { ref: { ...SERVICE, namespace: ingress.metadata.namespace, name } } };
  });
}

function ofRoute(route: KubeObject): Field[] {
  return objectsAt(route, "spec", "rules").flatMap((rule, index) =>
    objectsAt(rule, "backendRefs").flatMap((backend, inner) => {
      const [name, namespace = route.metadata.namespace] = [stringAt(backend, "name"), stringAt(backend, "namespace")];
      if (!name || backend.group || (backend.kind ?? SERVICE.kind) !== SERVICE.kind) return [];
      const path = ["spec", "rules", index, "backendRefs", inner];
      return {
        path,
        role: `${index} ${inner}`,
        port: numberAt(backend, "port"),
        to: { ref: { ...SERVICE, namespace, name } },
      };
    }),
  );
}

function ofAutoscaler(autoscaler: KubeObject): Field[] {
  const ref = scaleTargetOf(autoscaler);
  return ref ? [{ path: ["spec", "scaleTargetRef"], role: "target", to: { ref } }] : [];
}

function ofBudget(budget: KubeObject): Field[] {
  const to = selectionIn(budget, POD, objectAt(budget, "spec", "selector"));
  return to ? [{ path: ["spec", "selector"], role: "selector", to }] : [];
}

interface Referrer {
  type: TypeRef;
  fieldsOf: (object: KubeObject) => Field[];
  /** What becomes of it when a reference leads nowhere. */
  effect: string;
}

const MONITORING = "monitoring.coreos.com/v1";

export const REFERRERS: readonly Referrer[] = [
  { type: SERVICE, fieldsOf: ofService, effect: "has no endpoints" },
  { type: INGRESS, fieldsOf: ofIngress, effect: "has no backend" },
  {
    type: { apiVersion: "gateway.networking.k8s.io/v1", kind: "HTTPRoute" },
    fieldsOf: ofRoute,
    effect: "has no backend",
  },
  {
    type: { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler" },
    fieldsOf: ofAutoscaler,
    effect: "scales nothing",
  },
  { type: { apiVersion: "keda.sh/v1alpha1", kind: "ScaledObject" }, fieldsOf: ofAutoscaler, effect: "scales nothing" },
  { type: { apiVersion: "policy/v1", kind: "PodDisruptionBudget" }, fieldsOf: ofBudget, effect: "protects no pod" },
  {
    type: { apiVersion: MONITORING, kind: "ServiceMonitor" },
    fieldsOf: ofMonitor(SERVICE, "endpoints"),
    effect: "scrapes nothing",
  },
  {
    type: { apiVersion: MONITORING, kind: "PodMonitor" },
    fieldsOf: ofMonitor(POD, "podMetricsEndpoints"),
    effect: "scrapes nothing",
  },
];

export function referrerOf(type: TypeRef): Referrer | undefined {
  return REFERRERS.find((referrer) => isKind(type, referrer.type));
}

export function referencesOf(from: KubeObject): Reference[] {
  return (
    referrerOf(from)
      ?.fieldsOf(from)
      .map((field) => ({ from, ...field })) ?? []
  );
}
