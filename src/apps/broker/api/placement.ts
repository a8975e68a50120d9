import type { JsonObject } from "../../../core/primitives/json.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { randomName } from "../state/records.js";
import { type Broker, optionalText } from "./call.js";

const NAMESPACE_NAME = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;
const OF_THE_SYSTEM = /^(?:kube|openshift)(?:-|$)/;

/** The broker's own is never allowed, since it holds every password. A wildcard does not reach the system's. */
export function isAllowed(namespace: string, patterns: readonly string[], own: string): boolean {
  if (!NAMESPACE_NAME.test(namespace) || namespace === own) return false;
  if (OF_THE_SYSTEM.test(namespace)) return patterns.includes(namespace);
  return patterns.some((pattern) => new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(namespace));
}

/** A new instance's release: in the caller's namespace if that is allowed, and otherwise in one of its own. */
export function placeInstance({ allowedNamespaces, store }: Broker, service: string, context: JsonObject): ReleaseId {
  const [name, asked] = [randomName(service), optionalText(context, "namespace")];
  return { name, namespace: asked && isAllowed(asked, allowedNamespaces, store.namespace) ? asked : name };
}
