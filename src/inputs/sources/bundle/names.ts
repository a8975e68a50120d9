import { digestOf } from "../../../core/primitives/digest.js";
import type { ReleaseId } from "../../../core/release/release.js";

const LONGEST_NAME = 253;
const LONGEST_SERVICE_NAME = 63;

function withSuffix(stem: string, identity: unknown, longest: number): string {
  const suffix = digestOf(identity).slice(0, 8);
  return `${stem.slice(0, longest - suffix.length - 1).replace(/[.-]+$/, "")}-${suffix}`;
}

/**
 * A name that no other release has, and that stays the same in every version of this one: its suffix depends on the
 * release's name and namespace, never on content. Changing this function renames objects in every installed release.
 */
export function generatedName(id: ReleaseId, ...words: readonly string[]): string {
  return withSuffix(words.join("-"), [id.namespace, id.name, ...words], LONGEST_NAME);
}

/** OLM's name, on which operators rely. */
export function serviceNameOf(deployment: string): string {
  const name = `${deployment.replaceAll(".", "-")}-service`;
  return name.length <= LONGEST_SERVICE_NAME ? name : withSuffix(name, deployment, LONGEST_SERVICE_NAME);
}
