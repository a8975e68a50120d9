import { digestOf } from "../../../core/primitives/digest.js";
import type { ReleaseId } from "../../../core/release/release.js";

const MAX_NAME_LENGTH = 253;
const MAX_SERVICE_NAME_LENGTH = 63;

function withSuffix(stem: string, identity: unknown, longest: number): string {
  const suffix = digestOf(identity).slice(0, 8);
  return `${stem.slice(0, longest - suffix.length - 1).replace(/[.-]+$/, "")}-${suffix}`;
}

/**
 * A name that no other release has, and that stays the same in every version of this one: its suffix depends on the
 * release's name and namespace, never on content. Changing this function renames objects in every installed release.
 */
export function generatedName(id: ReleaseId, ...words: readonly string[]): string {
  return withSuffix(words.join("-"), [id.namespace, id.name, ...words], MAX_NAME_LENGTH);
}

/** OLM's name, on which operators rely. */
export function serviceNameOf(deployment: string): string {
  const name = `${deployment.replaceAll(".", "-")}-service`;
  return name.length <= MAX_SERVICE_NAME_LENGTH ? name : withSuffix(name, deployment, MAX_SERVICE_NAME_LENGTH);
}
