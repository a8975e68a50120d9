import type { KubeObject } from "../../../core/k8s/object.js";

export const PREFIX = "pawl.dev/";

/** What the controller remembers, as annotations. OLM's own CRDs would prune any further field of a status. */
export const NOTES = {
  /** On a CSV and an InstallPlan. */
  package: `${PREFIX}package`,
  /** On an InstallPlan: the CatalogSource, as `NAMESPACE/NAME`. */
  catalog: `${PREFIX}catalog`,
  /** On a CSV whose bundle an InstallPlan stores. */
  fromCatalog: `${PREFIX}from-catalog`,
  /** On a CSV: what its Subscription last asked for, which outlasts the Subscription. */
  desired: `${PREFIX}wishes`,
  /** On a CSV: the digest of the inputs that were last applied with success. */
  installedWith: `${PREFIX}installed-with`,
  /** On a CSV: those inputs, as JSON. The release is kept to them while newer ones cannot be applied. */
  lastGood: `${PREFIX}last-good`,
  /** On a Manual InstallPlan: the digest of the bundle that its status describes. */
  reviewed: `${PREFIX}reviewed`,
  /** On a CSV: the digest of the inputs that failed and were rolled back. */
  failedWith: `${PREFIX}failed-with`,
} as const;

export const FINALIZER = `${PREFIX}uninstall`;

/** Every change brings a reconcile, so this only has to come often enough to renew certificates. */
export const RESYNC_MS = 12 * 3_600_000;

export function noteOn({ metadata }: KubeObject, note: keyof typeof NOTES): string | undefined {
  return metadata.annotations?.[NOTES[note]];
}

export function namespaceOf({ metadata }: KubeObject): string {
  return metadata.namespace ?? "";
}

export function inSameNamespace(one: KubeObject, other: KubeObject): boolean {
  return one.metadata.namespace === other.metadata.namespace;
}

/** The longer something has stood in the way, the less often it is looked at again. */
export function backoffSince(time: string | undefined): number {
  const ageMs = time ? Date.now() - Date.parse(time) : 0;
  return Math.min(Math.max(ageMs || 0, 60_000), 600_000);
}
