import { isKind, SECRET } from "../../k8s/kinds.js";
import { FIELD_MANAGER, type KubeObject } from "../../k8s/object.js";
import { resolveServerPath } from "../../k8s/server-path.js";
import { type FieldPath, valueAt } from "../../primitives/json.js";
import { OWN_CERTIFICATE_ANNOTATION } from "./labels.js";

/** A field that the manifest sets and that another manager holds at another value. */
export interface FieldConflict {
  /** As the server wrote it. */
  field: string;
  path: FieldPath | undefined;
  manager: string;
  /** `reclaim` from a manual edit, `yield` to an autoscaler or injector, `block` on another installer. */
  resolution: "reclaim" | "yield" | "block";
}

const PEOPLE = /^(kubectl|oc$|k9s|lens|headlamp|dashboard|Mozilla|curl|before-first-apply)/i;
const INSTALLERS =
  /helm|argocd|kustomize-controller|flux|kapp|terraform|pulumi|^(olm|catalog|fleet.*|operator-controller)$/i;
const AUTOSCALERS = /autoscal|scaler|\bhpa\b|keda|^kube-controller-manager$/i;

export function isInstallerManager(manager: string): boolean {
  return INSTALLERS.test(manager);
}

/** Whoever creates or replaces an object holds all its fields, the server's defaults too, and so has edited none. */
export function isPersonsEdit(manager: string): boolean {
  return PEOPLE.test(manager) && !/create|replace/.test(manager);
}

function isFilledByOthers(object: KubeObject, path: FieldPath, manager: string, viaScale: boolean): boolean {
  const byProgram = !PEOPLE.test(manager) && !INSTALLERS.test(manager);
  if (path.at(-1) === "caBundle") return object.metadata.annotations?.[OWN_CERTIFICATE_ANNOTATION] === undefined;
  if (path.at(-1) === "replicas") return AUTOSCALERS.test(manager) || (viaScale && byProgram);
  if (path[0] === "rules") return object.aggregationRule !== undefined;
  // An empty value in a Secret is a placeholder, which a certificate rotator or a person fills.
  return isKind(object, SECRET) && path[0] === "data" && valueAt(object, ...path) === "" && !INSTALLERS.test(manager);
}

/** Checks one cause of a 409, such as `conflict with "keda" with subresource "scale" using apps/v1`. */
export function resolveConflict(object: KubeObject, cause: { field: string; message: string }): FieldConflict {
  const manager = /conflict with "((?:[^"\\]|\\.)*)"/.exec(cause.message)?.[1] ?? "";
  const path = resolveServerPath(object, cause.field);
  const conflict = { field: cause.field, path, manager };
  if (manager === FIELD_MANAGER) return { ...conflict, resolution: "reclaim" };
  if (path && isFilledByOthers(object, path, manager, cause.message.includes('subresource "scale"'))) {
    return { ...conflict, resolution: "yield" };
  }
  // Only an Update is reported "using" a version. A program that applies would put its value back.
  const applies = !cause.message.includes(" using ");
  const isInstaller = !PEOPLE.test(manager) && (applies || INSTALLERS.test(manager));
  return { ...conflict, resolution: isInstaller ? "block" : "reclaim" };
}
