import { dataOf } from "../../k8s/data-keys.js";
import { isKind, SECRET } from "../../k8s/kinds.js";
import { groupKindOf, type KubeObject, keyOf, refOf } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import { belongsTo } from "../ownership/labels.js";
import { reads, secretsReadBy } from "./config-use.js";
import type { Changes, EffectOf, Related, Write } from "./effect.js";
import { type Claims, claimsMadeBy, claimsOf } from "./volumes.js";

/** Whether a workload gives up another Secret for this one, as when the value that names an existing one is lost. */
function takesPlaceOfAnother(secret: KubeObject, { written }: Changes): boolean {
  return written.some(({ live, result }) => {
    if (!live || !isKind(secret, SECRET) || !reads(result, secret) || reads(live, secret)) return false;
    return secretsReadBy(live).some((name) => !secretsReadBy(result).includes(name));
  });
}

/** Whether a new workload returns to PVCs that an earlier install has left, and whose Secret has gone. */
function returnsToData(config: KubeObject, { id, written }: Changes, known: Claims): boolean {
  return written.some(({ live, result }) => {
    if (live || !reads(result, config)) return false;
    const claims = claimsOf(result).flatMap((claim) => known.get(claim) ?? []);
    return claims.some((claim) => belongsTo(claim, id)) || claimsMadeBy(result, claims).length > 0;
  });
}

/** An empty value is a placeholder, and so no data was ever written with it. */
function replacedKeys({ manifest, live, lost, result }: Write, changes: Changes, known: Claims): string[] {
  const isAlike = (old: KubeObject): boolean =>
    groupKindOf(old) === groupKindOf(result) && old.metadata.namespace === result.metadata.namespace;
  // A renamed Secret gets new values just as well, and so does a renamed key.
  const own = live ?? lost;
  const predecessors = own ? [own] : changes.deleted.filter(isAlike);
  const takesOver = own
    ? [...dataOf(own)].some(([key, value]) => value !== "" && !dataOf(result).has(key))
    : takesPlaceOfAnother(result, changes) || returnsToData(result, changes, known);
  return (manifest.generatedKeys ?? []).filter((key) => {
    const before = predecessors.map((old) => dataOf(old).get(key)).filter(Boolean);
    return before.length > 0 ? !before.includes(dataOf(result).get(key)) : takesOver;
  });
}

/** The generated values that a plan replaces, with the data that may have been written under the old ones. */
export function* regenerations(changes: Changes, related: Related, known: Claims): Iterable<EffectOf<"regenerated">> {
  for (const write of changes.written.filter(({ manifest }) => manifest.generatedKeys?.length)) {
    const keys = replacedKeys(write, changes, known);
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
