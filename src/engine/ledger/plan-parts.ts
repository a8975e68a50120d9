import { DAEMON_SET, DEPLOYMENT, isKind, SECRET, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type Ref, refOf } from "../../core/k8s/object.js";
import { groupBy } from "../../core/primitives/index.js";
import { objectAt } from "../../core/primitives/json.js";
import type { InventoryEntry } from "../../core/release/inventory.js";
import { bareObject } from "../../core/release/ownership/labels.js";
import type { OpenedPlan, StoredPlan } from "./record.js";
import { decrypt, encrypt, maskDigest, newKey, remoteNamespaceOf } from "./remote.js";

/** What a plan keeps in one other namespace. */
export interface PlanPart {
  key: string;
  /** Each with its place among the plan's objects. */
  objects: { index: number; object: KubeObject }[];
}

/** What it keeps in the release namespace. */
export interface MainPart extends StoredPlan {
  /** The source's digest and the values, which may tell what the Secrets hold. */
  encrypted?: string;
}

const RESTARTED_BY_CHECKSUM = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];

/** Charts put a Secret's checksum there, against which a password can be guessed. */
function hasChecksum(object: KubeObject): boolean {
  const annotations = Object.values(objectAt(object, "spec", "template", "metadata", "annotations") ?? {});
  return isKind(object, ...RESTARTED_BY_CHECKSUM) && annotations.some((text) => /[0-9a-f]{32}/.test(String(text)));
}

/** The other namespaces in which a release has Secrets. A payload's are in an image that every node pulls. */
export function remoteNamespacesOf(
  { kind, objects }: Pick<StoredPlan, "kind" | "objects">,
  releaseNamespace: string,
): Set<string> {
  return new Set(
    kind === "payload" ? [] : objects.flatMap(({ object }) => remoteNamespaceOf(object, releaseNamespace) ?? []),
  );
}

export function splitPlan(
  plan: StoredPlan,
  sourceDigest: string,
  homeNamespace: string,
): { main: MainPart; parts: Map<string, PlanPart> } {
  const namespaces = remoteNamespacesOf(plan, homeNamespace);
  if (namespaces.size === 0) return { main: plan, parts: new Map() };
  const moves = (object: KubeObject): boolean =>
    namespaces.has(object.metadata.namespace ?? "") && (isKind(object, SECRET) || hasChecksum(object));
  const moved = plan.objects.flatMap(({ object }, index) => (moves(object) ? { index, object } : []));
  const byNamespace = [...groupBy(moved, ({ object }) => object.metadata.namespace ?? "")];
  const parts = new Map(byNamespace.map(([namespace, objects]) => [namespace, { key: newKey(), objects }]));
  const { values } = plan;
  const keys = [...parts.values()].map(({ key }) => key);
  const main = {
    ...plan,
    objects: plan.objects.map((planned) =>
      moves(planned.object) ? { ...planned, object: bareObject(refOf(planned.object)) } : planned,
    ),
    // That there were none is no secret, and stays known if a namespace goes.
    values:
      values && Object.keys(values.supplied).length === 0
        ? { chart: values.chart, supplied: {}, integers: [] }
        : undefined,
    encrypted: encrypt({ sourceDigest, values }, keys),
  };
  return { main, parts };
}

/** `parts` are in the order of `splitPlan`, and undefined where one cannot be read. */
export function joinPlan(
  { encrypted, ...plan }: MainPart,
  parts: ReadonlyMap<string, PlanPart | undefined>,
  head: Ref,
): OpenedPlan {
  if (encrypted === undefined) return plan;
  const present = [...parts.values()].filter((part) => part !== undefined);
  const moved = new Map(present.flatMap(({ objects }) => objects.map(({ index, object }) => [index, object])));
  const objects = plan.objects.map((planned, index) => ({ ...planned, object: moved.get(index) ?? planned.object }));
  const missingIn = [...parts].flatMap(([namespace, part]) => (part ? [] : namespace));
  if (missingIn.length > 0) return { ...plan, objects, missingIn };
  const keys = present.map(({ key }) => key);
  return { ...plan, objects, ...(decrypt(encrypted, keys, head) as Pick<OpenedPlan, "sourceDigest" | "values">) };
}

/** Masks or unmasks the digest of an object that may lie in one of these parts. */
export function withDigestMasked(
  entry: InventoryEntry,
  parts: ReadonlyMap<string, PlanPart | undefined>,
): InventoryEntry {
  const { ref, verified } = entry;
  if (!verified || !parts.has(ref.namespace ?? "") || !isKind(ref, SECRET, ...RESTARTED_BY_CHECKSUM)) return entry;
  const key = parts.get(ref.namespace ?? "")?.key;
  return {
    ...entry,
    verified: key ? { ...verified, digest: maskDigest(verified.digest, key, keyOf(ref)) } : undefined,
  };
}
