import { hookOf } from "../../k8s/hooks.js";
import { isKind, PVC, SECRET } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type Ref } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import { belongsTo } from "../ownership/labels.js";
import { NEEDED_BY_ANNOTATION } from "../retention.js";
import type { Cascade } from "./cascade.js";
import { reads } from "./config-use.js";
import type { Changes, EffectOf, Related } from "./effect.js";
import { type Claims, claimsOf } from "./volumes.js";

function recordedClaims({ metadata: { annotations, namespace } }: KubeObject): Ref[] {
  return (annotations?.[NEEDED_BY_ANNOTATION]?.split(",") ?? []).flatMap((text) => {
    const claim = { ...PVC, namespace, name: text.slice(text.indexOf("/") + 1) };
    return nameOf(claim) === text ? claim : [];
  });
}

/**
 * The Secrets that go while data stays which they may open. A PVC that the release goes on mounting does not count: its
 * workload then says which Secrets it needs.
 */
export function* neededSecrets(
  changes: Changes,
  related: Related,
  known: Claims,
  cascade: Cascade,
): Iterable<EffectOf<"secret-needed" | "secret-collected">> {
  const { id, deleted, written, wanted } = changes;
  const returning = new Set(wanted.map(keyOf));
  const candidates = [...related.objects.filter((object) => cascade.takes(object)), ...deleted].filter(
    (object) => (isKind(object, SECRET) || changes.generated?.has(keyOf(object))) && !returning.has(keyOf(object)),
  );
  const secrets = [...new Map(candidates.map((object) => [keyOf(object), object])).values()];
  if (secrets.length === 0) return;
  const mounted = new Set(
    wanted
      .filter((object) => !hookOf(object))
      .flatMap(claimsOf)
      .map(keyOf),
  );
  const stateful = [...deleted, ...written.flatMap(({ live }) => live ?? []), ...related.objects].filter(
    (object) => isWorkload(object) && claimsOf(object).length > 0,
  );
  const staysAsItIs = (workload: KubeObject): boolean =>
    !belongsTo(workload, id) && !returning.has(keyOf(workload)) && !cascade.takes(workload);
  for (const object of secrets) {
    const users = stateful.filter((workload) => reads(workload, object));
    const claims = [
      ...users.filter(staysAsItIs).flatMap(claimsOf),
      ...[...recordedClaims(object), ...users.flatMap(claimsOf)].filter((claim) => !mounted.has(keyOf(claim))),
    ].filter((claim) => known.mayExist(claim));
    if (claims.length > 0)
      yield {
        type: deleted.includes(object) ? "secret-needed" : "secret-collected",
        object,
        neededBy: [...new Map(claims.map((claim) => [keyOf(claim), claim])).values()],
      };
  }
}
