import { keepsRunning } from "../../k8s/jobs.js";
import { isBuiltIn, isKind, STATEFUL_SET } from "../../k8s/kinds.js";
import { groupKindOf, type KubeObject, keyOf, nameOf, type Ref, refOf } from "../../k8s/object.js";
import { isRenamed, runsVariantOf } from "../../k8s/successors.js";
import { objectAt, stringAt } from "../../primitives/json.js";
import { belongsTo } from "../ownership/labels.js";
import type { Cascade } from "./cascade.js";
import type { Changes, EffectOf, Replacement, Write } from "./effect.js";
import { type Claims, claimsMadeBy, claimsOf, type Volume, volumesOf } from "./volumes.js";

type Stranded = EffectOf<"stranded">;

/** A PVC with one of these starts with the data of a snapshot, of another PVC or of a volume. */
function isPrefilled(claim: unknown): boolean {
  const spec = objectAt(claim, "spec");
  return Boolean(spec?.dataSource ?? spec?.dataSourceRef ?? stringAt(spec, "volumeName"));
}

function sharesClaim(a: Volume, b: Volume): boolean {
  const keys = new Set(a.claims.map(keyOf));
  return b.claims.some((claim) => keys.has(keyOf(claim)));
}

function movedSubPath(before: Volume, after: Volume): Replacement | undefined {
  const subPaths = new Set(after.mounts.values());
  for (const [path, subPath] of before.mounts) {
    const now = after.mounts.get(path);
    if (now !== undefined && !subPaths.has(subPath)) return { type: "sub-path", before: subPath, after: now };
  }
  return undefined;
}

class Comparison {
  readonly #changes: Changes;
  readonly #known: Claims;

  constructor(changes: Changes, known: Claims) {
    this.#changes = changes;
    this.#known = known;
  }

  *of({ manifest, result }: Write, old: KubeObject): Iterable<Stranded> {
    const [before, after] = [volumesOf(old), volumesOf(result)];
    const added = after.filter((volume) => !before.some((other) => sharesClaim(volume, other)));
    for (const volume of before) {
      const claims = volume.claims.filter((claim) => this.#known.mayExist(claim));
      if (claims.length === 0 || volume.mounts.size === 0) continue;
      const atOldPath = after.find(({ mounts }) => [...volume.mounts.keys()].some((path) => mounts.has(path)));
      const same = after.find((other) => sharesClaim(volume, other) && other.mounts.size > 0);
      const successor =
        atOldPath ?? added.find(({ name }) => name === volume.name) ?? added.find((other) => other.claims.length > 0);
      // With the old PVC still mounted, a new one may be the target of a copy. An emptyDir is not.
      const isKept = same !== undefined && (atOldPath === undefined || atOldPath.claims.length > 0);
      const replacement = isKept ? movedSubPath(volume, same) : this.#replacementBy(successor, result);
      if (replacement?.type === "none" && this.#isHandedOver(claims, result)) continue;
      if (replacement) yield { type: "stranded", manifest, claims, replacement };
    }
  }

  /** Whether another of the release's workloads begins to mount the data, as when one is split in two. */
  #isHandedOver(claims: readonly Ref[], from: KubeObject): boolean {
    const mounts = (workload: KubeObject | undefined): boolean =>
      !!workload && claimsOf(workload).some((mounted) => claims.some((claim) => keyOf(claim) === keyOf(mounted)));
    return this.#changes.written.some(
      ({ live, result }) => result !== from && keepsRunning(result) && mounts(result) && !mounts(live),
    );
  }

  /** Undefined if the new volume is meant to hold the data. */
  #replacementBy(volume: Volume | undefined, workload: KubeObject): Replacement | undefined {
    if (!volume || volume.mounts.size === 0) return { type: "none" };
    const { source, claims, isTemplate } = volume;
    const [first] = claims;
    if (!first) {
      if (source.ephemeral) return { type: "empty", description: "an ephemeral volume" };
      // A volume with no source is an emptyDir too.
      const isEmptyDir = "emptyDir" in source || Object.keys(source).length === 1;
      return isEmptyDir ? { type: "empty", description: "an emptyDir" } : { type: "other" };
    }
    const existing = claims.flatMap((claim) => this.#known.get(claim) ?? [])[0];
    if (existing) {
      const isOwn = belongsTo(existing, this.#changes.id) || claimsMadeBy(workload, [existing]).length > 0;
      return { type: "existing", claim: refOf(existing), isOwn };
    }
    const shipped = isTemplate ? source : this.#changes.wanted.find((object) => keyOf(object) === keyOf(first));
    if (!shipped) return { type: "existing", claim: first, isOwn: false };
    return isPrefilled(shipped) ? undefined : { type: "empty", description: `the new, empty ${nameOf(first)}` };
  }
}

/** Many programs keep their data in /data, and only one in /var/lib/postgresql. */
function succeeds(next: KubeObject, old: KubeObject): boolean {
  const pathsOf = (workload: KubeObject): string[] =>
    volumesOf(workload).flatMap(({ claims, mounts }) => (claims.length > 0 ? [...mounts.keys()] : []));
  const common = pathsOf(old).filter((path) => pathsOf(next).includes(path));
  if (common.some((path) => path.lastIndexOf("/") > 0)) return true;
  return isRenamed(old, next) || (pathsOf(next).length > 0 && runsVariantOf(old, next));
}

/** The custom resources that go while another of their kind comes, with the one that comes. */
function renamedResources({ deleted, written }: Changes): { old: KubeObject; write: Write }[] {
  const created = written.filter(({ live, result }) => !live && !isBuiltIn(result));
  return deleted.flatMap((old) => {
    const write = created.find(({ result }) => groupKindOf(result) === groupKindOf(old));
    return write ? { old, write } : [];
  });
}

/** The workloads that would no longer find their data where they had it. */
export function* strandings(changes: Changes, known: Claims, cascade: Cascade): Iterable<Stranded> {
  const comparison = new Comparison(changes, known);
  const stateful = changes.deleted.filter((old) => keepsRunning(old) && claimsOf(old).length > 0);
  for (const write of changes.written.filter(({ result }) => keepsRunning(result))) {
    const predecessors = write.live ? [write.live] : stateful.filter((old) => succeeds(write.result, old));
    for (const old of predecessors) yield* comparison.of(write, old);
  }
  for (const { old, write } of renamedResources(changes)) {
    const sets = cascade.below(old).filter((object) => isKind(object, STATEFUL_SET));
    const claims = sets.flatMap((set) => claimsMadeBy(set, known.all)).filter((claim) => !cascade.takes(claim));
    const replacement = { type: "empty" as const, description: `new PVCs, since it replaces ${nameOf(old)}` };
    if (claims.length > 0) yield { type: "stranded", manifest: write.manifest, claims: claims.map(refOf), replacement };
  }
}
