import { valueAt } from "../json.js";
import { isKind, SECRET } from "../kinds.js";
import { groupKindOf, keyOf, type KubeObject, refOf } from "../object.js";
import { isWorkload } from "../workload.js";
import type { Changes, Related, Write } from "./changes.js";
import { reads, secretsReadBy } from "./config-use.js";
import type { EffectOf } from "./effect.js";
import { type Claims, claimsOf } from "./volumes.js";

function valueOf(config: KubeObject, key: string): unknown {
  return valueAt(config, "data", key) ?? valueAt(config, "binaryData", key);
}

/** Whether a workload gives up another Secret for this one, as when the value that names an existing one is lost. */
function takesPlaceOfAnother(secret: KubeObject, { written }: Changes): boolean {
  return written.some(({ live, result }) => {
    if (!live || !isKind(secret, SECRET) || !reads(result, secret) || reads(live, secret)) return false;
    return secretsReadBy(live).some((name) => !secretsReadBy(result).includes(name));
  });
}

/** An empty value is a placeholder, and so no data was ever written with it. */
function replacedKeys({ manifest, live, result }: Write, changes: Changes): string[] {
  const isAlike = (old: KubeObject): boolean =>
    groupKindOf(old) === groupKindOf(result) && old.metadata.namespace === result.metadata.namespace;
  // A renamed Secret gets new values just as well.
  const predecessors = live ? [live] : changes.deleted.filter(isAlike);
  return (manifest.generatedKeys ?? []).filter((key) => {
    const before = predecessors.map((old) => valueOf(old, key)).filter(Boolean);
    return before.length > 0 ? !before.includes(valueOf(result, key)) : !live && takesPlaceOfAnother(result, changes);
  });
}

/** The generated values that a plan replaces, with the data that may have been written under the old ones. */
export function* regenerations(changes: Changes, related: Related, known: Claims): Iterable<EffectOf<"regenerated">> {
  for (const write of changes.written.filter(({ manifest }) => manifest.generatedKeys?.length)) {
    const keys = replacedKeys(write, changes);
    if (keys.length === 0) continue;
    const going = new Set(changes.deleted.map(keyOf));
    const others = related.objects.filter((object) => !going.has(keyOf(object)));
    const workloads = new Map([...others, ...changes.wanted].filter(isWorkload).map((each) => [keyOf(each), each]));
    const users = [...workloads.values()]
      .filter((workload) => reads(workload, write.result, keys))
      .map((workload) => ({ workload, claims: claimsOf(workload).filter((claim) => known.mayExist(claim)) }))
      .filter(({ claims }) => claims.length > 0);
    yield {
      type: "regenerated",
      manifest: write.manifest,
      keys,
      workloads: users.map(({ workload }) => refOf(workload)),
      claims: [...new Map(users.flatMap(({ claims }) => claims).map((claim) => [keyOf(claim), claim])).values()],
    };
  }
}
