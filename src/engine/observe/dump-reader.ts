import { crdShape } from "../../core/k8s/crd.js";
import { CRD, LEASE, SECRET } from "../../core/k8s/kinds.js";
import { selectorMatches } from "../../core/k8s/label-selector.js";
import { groupKindOf, type KubeObject, keyOf, type Ref, type TypeRef } from "../../core/k8s/object.js";
import { groupBy, InputError } from "../../core/primitives/index.js";
import { numberAt, stringAt } from "../../core/primitives/json.js";
import { type ClusterReader, type Dump, type LogRef, ReadError } from "../../core/release/cluster-reader.js";
import type { ReleaseStatus } from "../../core/release/events.js";
import type { ReleaseId } from "../../core/release/release.js";
import { recordIn } from "../ledger/ledger.js";
import { LEDGER_LABEL, ledgerRef, PART_LABEL } from "../ledger/names.js";
import { latestOf } from "../ledger/record.js";
import { statusOf } from "../ledger/status.js";

const NOT_IN_DUMP = new ReadError("not in the dump");

function logKey({ namespace, pod, container, previous }: LogRef): string {
  return `${namespace}/${pod}/${container}/${previous}`;
}

function isHeld(lease: KubeObject | undefined, now: number): boolean {
  const renewed = Date.parse(stringAt(lease, "spec", "renewTime") ?? "");
  const term = (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0) * 1000;
  return Boolean(stringAt(lease, "spec", "holderIdentity")) && renewed + term >= now;
}

/**
 * A dump as a cluster. It holds only what someone thought of gathering, so an object counts as absent only where the
 * dump has others of its kind in its namespace.
 */
export function dumpReader(
  { objects, listed, logs, takenAt }: Dump,
  accountMay: ClusterReader["accountMay"],
): ClusterReader {
  const byKey = new Map(objects.map((object) => [keyOf(object), object]));
  const byKind = groupBy(byKey.values(), groupKindOf);
  const logsByKey = new Map(logs.flatMap((log) => (log.of ? [[logKey(log.of), log] as const] : [])));
  const within = (type: TypeRef, namespace: string | undefined): KubeObject[] =>
    (byKind.get(groupKindOf(type)) ?? []).filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  const covers = (type: TypeRef, namespace: string | undefined): boolean =>
    within(type, namespace).length > 0 ||
    (!namespace && listed.some((other) => groupKindOf(other) === groupKindOf(type)));
  const get = (ref: Ref): KubeObject | undefined | ReadError =>
    byKey.get(keyOf(ref)) ?? (covers(ref, ref.namespace) ? undefined : NOT_IN_DUMP);

  function release(id: ReleaseId): ReleaseStatus | undefined | ReadError {
    const head = byKey.get(keyOf(ledgerRef(id)));
    try {
      const latest = head && latestOf(recordIn(head));
      if (latest?.state !== "running") return latest && statusOf(id, latest);
      const lease = get({ ...ledgerRef(id), ...LEASE });
      if (lease instanceof ReadError) return new ReadError("it was under way, and its Lease is not in the dump");
      return statusOf(id, isHeld(lease, takenAt) ? latest : { ...latest, state: "interrupted" });
    } catch (error) {
      if (error instanceof InputError) return new ReadError("its ledger cannot be decoded; it may be redacted");
      throw error;
    }
  }

  const crds = within(CRD, undefined).map(crdShape);
  return {
    isLive: false,
    now: async () => takenAt,
    kinds: () =>
      [...byKind.values()].map(([{ apiVersion, kind, metadata }]) => ({
        apiVersion,
        kind,
        namespaced: metadata.namespace !== undefined,
        plural: crds.find((crd) => `${crd.kind}.${crd.group}` === groupKindOf({ apiVersion, kind }))?.plural ?? "",
      })),
    list: async ({ namespace, ...type }, { labels, keep = () => true } = {}) =>
      covers(type, namespace)
        ? within(type, namespace).filter((object) => selectorMatches(labels, object.metadata.labels) && keep(object))
        : NOT_IN_DUMP,
    get: async (ref) => get(ref),
    log: async (ref) => logsByKey.get(logKey(ref))?.read() ?? NOT_IN_DUMP,
    findAll: async (refs) => refs.flatMap((ref) => byKey.get(keyOf(ref)) ?? []),
    accountMay,
    callerRules: async () => NOT_IN_DUMP,
    callerMay: async () => NOT_IN_DUMP,
    objectionTo: async () => undefined,
    // A dump may have left Secrets out, and so cannot tell.
    ledgerDamage: async () => undefined,
    releases: async (namespace) =>
      covers(SECRET, namespace)
        ? within(SECRET, namespace)
            .filter(({ metadata }) => metadata.labels?.[PART_LABEL] === "head")
            .map(({ metadata }) => ({
              name: metadata.labels?.[LEDGER_LABEL] ?? "",
              namespace: metadata.namespace ?? "",
            }))
        : NOT_IN_DUMP,
    release: async (id) => release(id),
  };
}
