import type { JsonObject } from "../../../core/primitives/json.js";
import { objectsAt, stringAt, valueAt } from "../../../core/primitives/json.js";

export const APPLICATION = { apiVersion: "argoproj.io/v1alpha1", kind: "Application" };
export const APPLICATION_SET = { ...APPLICATION, kind: "ApplicationSet" };

/** `sources` overrules `source`. */
export function sourcesOf(spec: unknown): JsonObject[] {
  const several = objectsAt(spec, "sources");
  return several.length > 0 ? several : objectsAt([valueAt(spec, "source")]);
}

export function revisionOfSource({ targetRevision }: JsonObject): string | undefined {
  return typeof targetRevision === "number" ? String(targetRevision) : stringAt(targetRevision) || undefined;
}

/** Undefined for a source in git. A registry is written with no scheme, or with the chart's own address. */
export function chartOfSource(source: JsonObject): { repository: string; name: string } | undefined {
  const [url = "", name] = [stringAt(source, "repoURL")?.replace(/\/+$/, ""), stringAt(source, "chart")];
  if (name) return { repository: url.includes("://") ? url : `oci://${url}`, name };
  const slash = url.lastIndexOf("/");
  return url.startsWith("oci://") ? { repository: url.slice(0, slash), name: url.slice(slash + 1) } : undefined;
}
