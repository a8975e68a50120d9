import { runsOnce } from "../../k8s/jobs.js";
import { isBuiltIn } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf } from "../../k8s/object.js";
import { resolveValidationPath } from "../../k8s/server-path.js";
import { counted, listed } from "../../primitives/index.js";
import type { FieldPath } from "../../primitives/json.js";
import { numberAt } from "../../primitives/json.js";
import type { Facts } from "../../release/facts.js";
import { type DryRun, isOffline } from "../../release/facts.js";
import type { Manifest } from "../../release/release.js";
import { holdsData, isRecreatedHook } from "../../release/retention.js";
import { type FrozenChange, frozenChanges } from "../immutable/frozen-changes.js";
import { costOfRecreating, remedyFor } from "../immutable/recreation.js";
import type { Found } from "../rule.js";
import { mayQuoteFrom, placeOf, type Rule } from "../rule.js";

const SERVERS_WORDS = /immutable|may not (?:be )?change|cannot change|can ?not be changed|updates to .* are forbidden/;

/** The server's word stands where it gave one. The manifests then only explain it. */
function refusedChanges(live: KubeObject, wanted: KubeObject, dryRun: DryRun | undefined): FrozenChange[] {
  if (dryRun?.outcome === "accepted") return [];
  const read = frozenChanges(live, wanted);
  if (dryRun?.outcome !== "refused" || dryRun.refusal.status !== 422 || read.length > 0) return read;
  return dryRun.refusal.causes
    .filter(({ message }) => isBuiltIn(wanted) && SERVERS_WORDS.test(message))
    .map(({ field }) => ({
      path: resolveValidationPath(wanted, field),
      message: `the server does not let ${field} change, and the new version would change it`,
    }));
}

/** Recreating what holds data loses it, and so stays an error. A Job is meant to run again. */
function recreatedByInstaller(
  manifest: Manifest,
  { method }: Facts,
  { path, message }: { path: FieldPath; message: string },
): Found | undefined {
  const { object } = manifest;
  if (!method?.recreates?.(object) || holdsData(object)) return undefined;
  return {
    severity: runsOnce(object) ? "info" : "warning",
    ...placeOf(manifest, path),
    message: `${message}, so ${method.title} deletes the object and creates it anew`,
    remedy: runsOnce(object) ? "" : "Keep the old value, unless it may be away meanwhile.",
  };
}

export const immutableField: Rule = {
  name: "immutable-field",
  summary: "A change to a field that the server does not let change",
  *check(upgrade) {
    const { release, facts } = upgrade;
    const unread = new Map<string, string>();
    for (const manifest of release.manifests) {
      const { object } = manifest;
      const key = keyOf(object);
      const live = facts.live.get(key);
      const why = facts.unreadable.get(key);
      if (why !== undefined) unread.set(fullNameOf(object), why);
      if (!live || facts.upToDate.has(key) || facts.shared.has(key) || isRecreatedHook(object)) continue;
      if (live.metadata.deletionTimestamp !== undefined && !holdsData(live)) continue;
      const expires = isOffline(facts) && numberAt(live, "spec", "ttlSecondsAfterFinished") !== undefined;
      const repairCost = costOfRecreating(live, object);
      const { namespace } = live.metadata;
      const mayQuote = namespace === undefined || mayQuoteFrom(namespace, upgrade);
      for (const change of refusedChanges(live, object, facts.dryRuns.get(manifest))) {
        const { path } = change;
        const message = mayQuote ? change.message : "cannot change as the new version would change it";
        yield recreatedByInstaller(manifest, facts, { path, message }) ?? {
          severity: expires ? "warning" : "error",
          ...placeOf(manifest, path),
          message: expires ? `${message}. This fails unless the old Job has finished and expired` : message,
          remedy: remedyFor(live, repairCost !== undefined),
          ...(repairCost && { repairCost }),
        };
      }
    }
    const [firstReason] = unread.values();
    if (firstReason !== undefined) {
      const what = `what changes in ${counted(unread.size, "object")} that cannot be read (${listed([...unread.keys()])})`;
      yield { what, why: firstReason };
    }
  },
};
