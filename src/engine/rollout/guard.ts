import { CRD, isBuiltIn, isKind } from "../../core/k8s/kinds.js";
import { groupKindOf, type KubeObject, keyOf, nameOf, type Ref } from "../../core/k8s/object.js";
import { listed } from "../../core/primitives/index.js";
import { isScratchOf, lastingOwnersOf } from "../../core/release/effects/cascade.js";
import { areClaimsListed, deletionOf, type Related } from "../../core/release/effects/effect.js";
import { effectsOf } from "../../core/release/effects/effects.js";
import { DATA_AT_STAKE } from "../../core/release/effects/findings.js";
import { mayOwnClaims } from "../../core/release/retention.js";
import { RelatedReader } from "../observe/related-reader.js";
import { detach, retainClaims } from "./claims.js";
import { Run, StepFailure } from "./run.js";
import { sharedReading } from "./shared-reading.js";

/** The data in a namespace or in the whole cluster, with its owners. */
interface Reading extends Related {
  /** The UIDs that some owner reference names. */
  named: ReadonlySet<string | undefined>;
  /** The owners that the plan deletes. What two of them own goes with the second. */
  going: KubeObject[];
}

const readOwnedData = sharedReading(async (run, namespace): Promise<Reading> => {
  const reader = new RelatedReader(run.cluster, run);
  await reader.readData(new Set([namespace]));
  await reader.readOwners();
  const { objects, claimsListedIn, absentOwners, gaps } = reader;
  const deleted = new Set(
    run.plan.steps.flatMap(({ action, object }) => (action === "delete" || action === "remove" ? keyOf(object) : [])),
  );
  const named = new Set(objects.flatMap(lastingOwnersOf).map(({ uid }) => uid));
  const going = objects.filter((object) => deleted.has(keyOf(object)));
  return { objects, claimsListedIn, absentOwners, gaps, named, going };
});

async function readOwnKinds({ cluster, cache, signal }: Run): Promise<Set<string>> {
  const apis = await cluster.discover({ signal });
  const crds = [...cache.inventory.values()].filter(({ ref }) => isKind(ref, CRD));
  return new Set(
    crds.flatMap(({ ref }) => {
      const [plural = "", ...group] = ref.name.split(".");
      const resource = apis.findByPlural(group.join("."), plural);
      return resource ? groupKindOf(resource) : [];
    }),
  );
}

/**
 * What the garbage collector would delete after an object. The plan was checked on the cluster as it was, so this asks
 * again at the last moment. With `sparesResources`, the objects of the release's CRDs are about to be detached from it.
 */
export async function findDataGoingWith(
  run: Run,
  doomed: KubeObject,
  sparesResources = false,
): Promise<{ lost: KubeObject[]; detachable: Ref[] }> {
  const { namespace, uid } = doomed.metadata;
  const reading = await readOwnedData(run, namespace);
  if (!areClaimsListed(reading, namespace) && mayOwnClaims(doomed))
    throw new StepFailure("you may not list persistentvolumeclaims, so pawl cannot tell whether any would go with it");
  const [gap] = reading.gaps;
  if (gap && namespace === undefined && !isBuiltIn(doomed))
    throw new StepFailure(`pawl cannot tell ${gap.what}: ${gap.why}`);
  if (!reading.named.has(uid)) return { lost: [], detachable: [] };
  const ownKinds = sparesResources ? await readOwnKinds(run) : new Set<string>();
  const deleted = [doomed, ...reading.going.filter(({ metadata }) => metadata.uid !== uid)];
  const effects = effectsOf(deletionOf(run.id, deleted, ownKinds), reading).filter(
    (effect) => "object" in effect && effect.object === doomed,
  );
  return {
    lost: effects.flatMap((effect) => (effect.type === "cascade" ? effect.data : [])),
    detachable: effects.flatMap((effect) => (effect.type === "detached" ? effect.claims : [])),
  };
}

function hasConsent({ plan, revision }: Run, doomed: KubeObject): boolean {
  const isWaived = plan.waived.some(({ rule, object }) => rule === DATA_AT_STAKE && keyOf(object) === keyOf(doomed));
  // In an uninstall, only --delete-data is consent.
  return isWaived && revision.operation !== "uninstall";
}

/** Sees to it that no data goes with the object unasked. Where that cannot be done, gives the reason to keep it. */
export async function spareData(run: Run, doomed: KubeObject, sparesResources = false): Promise<string | undefined> {
  await retainClaims(run, doomed);
  const { lost, detachable } = await findDataGoingWith(run, doomed, sparesResources);
  if (lost.length > 0 && !hasConsent(run, doomed)) return `deleting it would delete ${listed(lost.map(nameOf))}`;
  for (const claim of detachable) {
    await detach(run, claim, (owner) => !isScratchOf(owner, claim));
    run.keep(claim, "it holds data");
  }
  return undefined;
}
