import { SECRET } from "../../core/k8s/kinds.js";
import type { KubeObject, Ref } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/index.js";
import type { ReleaseId } from "../../core/release/release.js";

/** On all that pawl stores for a release, with the release's name. They are not the release's own objects. */
export const LEDGER_LABEL = "pawl.dev/ledger";
export const PART_LABEL = "pawl.dev/ledger-part";
/** On what is stored outside the release namespace, with that namespace's name. */
export const RELEASE_NAMESPACE_LABEL = "pawl.dev/ledger-namespace";

export type LedgerPart = "head" | "chunk" | "chunk-remote" | "lock" | "copy" | "copy-chunk" | "copy-chunk-remote";

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const MAX_LABEL_LENGTH = 63;

/** Both go into names and label values. */
export function validateReleaseId({ name, namespace }: ReleaseId): void {
  for (const [what, text] of [
    ["release name", name],
    ["namespace", namespace],
  ] as const) {
    if (DNS_LABEL.test(text) && text.length <= MAX_LABEL_LENGTH) continue;
    throw new InputError(
      `"${text}" is not a valid ${what}: use up to ${MAX_LABEL_LENGTH} lower-case letters, digits and inner hyphens`,
    );
  }
}

export function ledgerLabels(id: ReleaseId, part: LedgerPart): Record<string, string> {
  return { [LEDGER_LABEL]: id.name, [PART_LABEL]: part };
}

export function ledgerSelector(id: ReleaseId, part: LedgerPart): string {
  return `${LEDGER_LABEL}=${id.name},${PART_LABEL}=${part}`;
}

/** The Secret `pawl.NAME`, or one below it. A release's name has no dot, so no two releases share a name here. */
export function ledgerRef(id: ReleaseId, ...suffixes: (string | number)[]): Ref & { namespace: string } {
  return { ...SECRET, namespace: id.namespace, name: ["pawl", id.name, ...suffixes].join(".") };
}

/** Whether the object is a part of this release's ledger, in any namespace. A saved copy is not: it outlives that. */
export function isLedgerOf({ metadata: { labels = {}, namespace } }: KubeObject, id: ReleaseId): boolean {
  const releaseNamespace = labels[RELEASE_NAMESPACE_LABEL] ?? namespace;
  return (
    releaseNamespace === id.namespace && labels[LEDGER_LABEL] === id.name && !labels[PART_LABEL]?.startsWith("copy")
  );
}
