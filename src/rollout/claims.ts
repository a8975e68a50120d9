import { numberAt, stringAt } from "../model/json.js";
import { CLAIM, isBuiltIn, isKind, POD, STATEFUL_SET } from "../model/kinds.js";
import { type KubeObject, type OwnerReference, type Ref, refOf } from "../model/object.js";
import { mayOwnClaims } from "../model/retention.js";
import { listAll, readLive, unlessForbidden } from "./reading.js";
import { type Run, StepFailure } from "./run.js";
import { sharedReading } from "./shared-reading.js";
import { Pending } from "./waits.js";

const DEEPEST_CHAIN = 8;
const CONTROLLER_LAG_MS = 30_000;

interface OwnedClaim {
  claim: KubeObject;
  /** The UIDs of its owners, of their owners, and so on. */
  ancestors: Set<string>;
}

/** A pod's own claim is scratch space, which is meant to go with it. */
function lastingOwnersOf({ metadata }: KubeObject): OwnerReference[] {
  return (metadata.ownerReferences ?? []).filter((owner) => !isKind(owner, POD));
}

/** Undefined if the caller may not list them. */
async function readOwnedClaims(run: Run, namespace: string | undefined): Promise<OwnedClaim[] | undefined> {
  const claims = await listAll(run, { ...CLAIM, namespace }, { metadataOnly: true }).catch(unlessForbidden);
  if (!claims) return undefined;
  const owners = new Map<string, Promise<KubeObject | undefined>>();
  const ancestorsOf = async (object: KubeObject, depth: number): Promise<string[]> => {
    const lines = lastingOwnersOf(object).map(async ({ apiVersion, kind, name, uid }) => {
      const ref = { apiVersion, kind, name, namespace: object.metadata.namespace };
      if (!owners.has(uid)) owners.set(uid, readLive(run, ref, { metadataOnly: true }).catch(unlessForbidden));
      const owner = await owners.get(uid);
      return [uid, ...(owner && depth < DEEPEST_CHAIN ? await ancestorsOf(owner, depth + 1) : [])];
    });
    return (await Promise.all(lines)).flat();
  };
  return Promise.all(claims.map(async (claim) => ({ claim, ancestors: new Set(await ancestorsOf(claim, 0)) })));
}

const ownedClaims = sharedReading(readOwnedClaims);

/** The claims that the garbage collector would delete after this object. */
export async function claimsGoingWith(run: Run, doomed: KubeObject): Promise<KubeObject[]> {
  const { namespace, uid = "" } = doomed.metadata;
  const claims = await ownedClaims(run, namespace);
  if (!claims && mayOwnClaims(doomed))
    throw new StepFailure("you may not list persistentvolumeclaims, so pawl cannot tell whether any would go with it");
  return (claims ?? []).filter(({ ancestors }) => ancestors.has(uid)).map(({ claim }) => claim);
}

/** Takes owners off an object, so that it outlives them. */
export async function detach(run: Run, dependent: Ref, isLeaving: (owner: OwnerReference) => boolean): Promise<void> {
  await run.amend(dependent, ({ metadata: { ownerReferences = [] } }) =>
    ownerReferences.some(isLeaving)
      ? { metadata: { ownerReferences: ownerReferences.filter((owner) => !isLeaving(owner)) } }
      : undefined,
  );
}

/** Until its controller has seen this, it makes a StatefulSet the owner of its claims again. */
export async function retainClaims(run: Run, doomed: KubeObject): Promise<void> {
  if (!isKind(doomed, STATEFUL_SET) || doomed.metadata.deletionTimestamp) return;
  const retain = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain" } } };
  await run.waits.until(refOf(doomed), async (waitedMs) => {
    const set = await run.amend(refOf(doomed), (live) =>
      stringAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete" ? retain : undefined,
    );
    // A controller that cannot make a pod may report no generation, and so is not awaited for long.
    const isSeen = numberAt(set, "status", "observedGeneration") === set?.metadata.generation;
    return isSeen || waitedMs > CONTROLLER_LAG_MS
      ? undefined
      : new Pending("its controller has yet to let go of its claims");
  });
}

/**
 * Sees to it that no claim goes with the object. Gives the claims that cannot be saved: an operator would own them
 * again, or delete them in its finalizer.
 */
export async function spareClaims(run: Run, doomed: KubeObject): Promise<KubeObject[]> {
  await retainClaims(run, doomed);
  const claims = await claimsGoingWith(run, doomed);
  if (!isBuiltIn(doomed)) return claims;
  for (const claim of claims) {
    await detach(run, refOf(claim), (owner) => !isKind(owner, POD));
    run.keep(refOf(claim), "it holds data");
  }
  return [];
}
