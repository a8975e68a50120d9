import { type KubeObject, type ManagedFieldsEntry, versionOf } from "../../k8s/object.js";
import { groupBy } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Someone who writes an object's content, and the version that they last used. */
export interface Writer {
  manager?: string;
  version: string;
}

function ownsContent({ subresource, fieldsV1 = {} }: ManagedFieldsEntry): boolean {
  return !subresource && Object.keys(fieldsV1 ?? {}).some((key) => key !== "f:metadata" && key !== "f:status");
}

function lastAppliedVersion(object: KubeObject): string | undefined {
  const text = object.metadata.annotations?.[LAST_APPLIED];
  // kubectl sorts the keys, so this one comes first, and the rest need not be parsed.
  return text && /^\s*\{\s*"apiVersion"\s*:\s*"[^"]*\/([^"]+)"/.exec(text)?.[1];
}

/** The server converts an object to whichever version is asked for, so only its records show how it was written. */
export function writersOf(object: KubeObject): Writer[] {
  const { managedFields } = object.metadata;
  const entries = Array.isArray(managedFields) ? managedFields.filter((entry) => stringAt(entry, "apiVersion")) : [];
  const applied = lastAppliedVersion(object);
  const writers = [...groupBy(entries, ({ manager }) => manager)].flatMap(([manager, own]): Writer[] => {
    if (!own.some(ownsContent) || (applied && manager === "kubectl-client-side-apply")) return [];
    const latest = own.reduce((a, b) => ((b.time ?? "") > (a.time ?? "") ? b : a));
    return [{ manager, version: versionOf(latest.apiVersion ?? "") }];
  });
  return applied ? [{ manager: "kubectl apply", version: applied }, ...writers] : writers;
}
