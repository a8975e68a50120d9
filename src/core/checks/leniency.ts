import type { MalformedField } from "../k8s/malformed-fields.js";
import { formatPath } from "../primitives/index.js";
import type { Manifest } from "../release/release.js";
import type { Upgrade } from "./rule.js";

/** `spec.containers[*].env`, since a field keeps its fault when its item moves. */
export function placeOfField({ path }: MalformedField): string {
  return formatPath(path).replace(/\[\d+\]/g, "[*]");
}

/** Whether the object is applied without this field, as under OLM or Helm 3, instead of being refused. */
export function isDropped(
  field: MalformedField,
  manifest: Manifest,
  { release, facts }: Pick<Upgrade, "release" | "facts">,
): boolean {
  if (field.problem === "mistyped") return false;
  return (
    release.kind === "bundle" ||
    Boolean(facts.method?.isLenient) ||
    Boolean(manifest.droppedFields?.includes(placeOfField(field)))
  );
}
