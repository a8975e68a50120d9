import type { ApiResource } from "../../core/k8s/api-catalog.js";
import { groupOf } from "../../core/k8s/object.js";
import { ApiError } from "./api-error.js";

/** Enough of a resource to find it. */
export type Route = Pick<ApiResource, "apiVersion" | "kind" | "plural" | "namespaced">;

/** The server decodes a path before it splits it, so no escape makes these a name. None can be an object's. */
export function isAddressable(name: string): boolean {
  return !/^\.{0,2}$|[/%]|\p{Cs}/u.test(name);
}

function segment(name: string, field: string): string {
  if (isAddressable(name)) return encodeURIComponent(name);
  const message = `Invalid value: ${JSON.stringify(name)}: may not be empty, "." or "..", or contain "/" or "%"`;
  const causes = [{ reason: "FieldValueInvalid", field, message }];
  throw new ApiError(422, { reason: "Invalid", message: `${field}: ${message}`, details: { causes } });
}

export function groupVersionPath(apiVersion: string): string {
  return `${groupOf(apiVersion) === "" ? "/api" : "/apis"}/${apiVersion.split("/").map(encodeURIComponent).join("/")}`;
}

export function collectionPath(route: Route, namespace: string | undefined): string {
  const scope = route.namespaced && namespace ? `/namespaces/${segment(namespace, "metadata.namespace")}` : "";
  return `${groupVersionPath(route.apiVersion)}${scope}/${route.plural}`;
}

export function objectPath(route: Route, namespace: string, name: string, subresource?: string): string {
  const path = `${collectionPath(route, namespace)}/${segment(name, "metadata.name")}`;
  return subresource ? `${path}/${subresource}` : path;
}
