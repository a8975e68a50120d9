import { createHash } from "node:crypto";
import { type CrdShape, crdShape, resourcesServedBy, storageVersionOf } from "../../../core/k8s/crd.js";
import { isKind } from "../../../core/k8s/kinds.js";
import {
  apiVersionOf,
  type KubeObject,
  type OwnerReference,
  type Ref,
  refOf,
  versionOf,
  withMetadata,
} from "../../../core/k8s/object.js";
import { counted, listed } from "../../../core/primitives/index.js";
import { type JsonObject, jsonEqual, objectsAt, valueAt } from "../../../core/primitives/json.js";
import type { StepOf } from "../../../core/release/step.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import { readLive, resourcesOf } from "../../../io/kube/reading.js";
import { Copies, copyName } from "../../ledger/copies.js";
import { isDiscoverable } from "../await-health.js";
import { takeCensus } from "../cascade.js";
import { type Run, StepFailure } from "../run.js";
import { Pending } from "../waits.js";
import { noteRedefinition } from "../writing.js";
import { bridgingSpec } from "./bridge.js";
import { forEachInBatches, MIGRATION_MANAGER, migrateObject, withManagersIn, writeBack } from "./rewriting.js";
import { type Destination, describeMisfit, tryOut } from "./trial.js";
import { MIGRATED_ANNOTATION, migratedTo, WholeObjects } from "./whole-objects.js";

/** A mutating webhook may change an object at every write. */
const MAX_PASSES = 3;

async function liveCrd(run: Run, ref: Ref): Promise<KubeObject> {
  const crd = await readLive(run, ref);
  if (!crd) throw new StepFailure("someone deleted it during the rollout");
  return crd;
}

function objectsIn(run: Run, { group, kind }: CrdShape, version: string): AsyncIterable<KubeObject> {
  return run.cluster.list({ apiVersion: apiVersionOf(group, version), kind }, { signal: run.signal });
}

export async function saveResources(run: Run, { object }: StepOf<"save-resources">): Promise<void> {
  const objects = new WholeObjects(run, await liveCrd(run, object)).all();
  const about = { name: copyName(run.revision.startedAt, object.name), holds: "resources" as const, of: object.name };
  await run.write(() => new Copies(run.cluster, run.id, run).save(about, objects));
}

function convertingSpec(live: KubeObject, storage: string): JsonObject {
  const versions = objectsAt(live, "spec", "versions").map((version) =>
    version.name === storage ? { ...version, served: true, storage: true } : { ...version, storage: false },
  );
  return { versions };
}

/** Discovery names the stored version only by this hash. */
async function storesAs(run: Run, { group, kind, plural }: CrdShape, version: string): Promise<boolean> {
  const hash = createHash("sha256").update(`${group}/${version}/${kind}`).digest().subarray(0, 8).toString("base64");
  try {
    const { body } = await run.cluster.request({
      method: "GET",
      path: `/apis/${group}/${version}`,
      signal: run.signal,
    });
    const listed = objectsAt(body, "resources").find(({ name }) => name === plural);
    return listed !== undefined && (listed.storageVersionHash ?? hash) === hash;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}

export async function moveStorage(run: Run, { object, storage, index }: StepOf<"move-storage">): Promise<void> {
  const crd = await run.amend(object, (live) => {
    const spec =
      index === undefined ? convertingSpec(live, storage) : bridgingSpec(live, run.planned(index).object, storage);
    return spec && { spec };
  });
  if (!crd) throw new StepFailure("someone deleted it during the rollout");
  noteRedefinition(run, crd);
  await run.waits.until(object, async () =>
    (await storesAs(run, crdShape(crd), storage)) && (await isDiscoverable(run, crd))
      ? undefined
      : new Pending(`the server does not yet store ${storage}`),
  );
}

async function mapAll(
  run: Run,
  source: WholeObjects,
  destination: Destination,
  say: (reason: string) => void,
): Promise<void> {
  say("its objects are being tried");
  // The old operator ran on after the checks, and users may have written too.
  const {
    objects,
    misfits: [misfit],
  } = await tryOut(source.all(), destination);
  if (misfit)
    throw new StepFailure(`${describeMisfit(misfit)}; edit the object or the mapping, and apply again`, misfit.object);
  let done = 0;
  await forEachInBatches(source.glimpses(), async (glimpse) => {
    await migrateObject(run, source, glimpse, destination);
    say(`${++done} of ${counted(Math.max(objects, done), "object")} rewritten`);
  });
}

export async function rewriteResources(run: Run, step: StepOf<"rewrite-resources">): Promise<void> {
  const { object, storage, index, edits = [] } = step;
  const crd = await liveCrd(run, object);
  const shape = crdShape(crd);
  if (storageVersionOf(shape) !== storage)
    throw new StepFailure(`someone has made it store ${storageVersionOf(shape)}, not ${storage}`);
  await run.waits.showing(async (show) => {
    const say = (reason: string): void => show({ object, reason });
    const destination =
      index === undefined ? undefined : { crd: crdShape(run.planned(index).object), version: storage, edits };
    const source = new WholeObjects(run, crd);
    if (destination) await mapAll(run, source, destination, say);
    // A server may go on storing the old version for a moment. Only a pass that changes nothing shows that none did.
    for (let [pass, isSettled] = [0, false]; pass < MAX_PASSES && !isSettled; pass++) {
      let done = 0;
      isSettled = true;
      await forEachInBatches(objectsIn(run, shape, storage), async (resource) => {
        const isLatecomer = destination && migratedTo(resource) !== resource.apiVersion;
        if (isLatecomer) await migrateObject(run, source, resource, destination);
        if (await writeBack(run, resource, (current) => withManagersIn(current, () => true))) isSettled = false;
        say(`${counted(++done, "object")} stored as ${storage}`);
      });
    }
  });
}

export async function trimStoredVersions(run: Run, { object, storage }: StepOf<"trim-stored-versions">): Promise<void> {
  const trimmed = { status: { storedVersions: [storage] } };
  await run.amend(
    object,
    (crd) => (jsonEqual(valueAt(crd, "status", "storedVersions"), [storage]) ? undefined : trimmed),
    "status",
  );
}

/** Undefined if the migration has left no trace on the object. */
function tidied(object: KubeObject, isStale: (apiVersion: string) => boolean): KubeObject | undefined {
  const entries = object.metadata.managedFields ?? [];
  const others = entries.filter(({ manager }) => manager !== MIGRATION_MANAGER);
  const hasTrace = migratedTo(object) !== undefined || others.length < entries.length;
  if (!hasTrace && !entries.some(({ apiVersion = "" }) => isStale(apiVersion))) return undefined;
  const { [MIGRATED_ANNOTATION]: _, ...annotations } = object.metadata.annotations ?? {};
  const clean = withManagersIn(withMetadata(object, { annotations, managedFields: others }), isStale);
  // The server takes an empty list for "no change", and one empty entry for "none".
  return others.length > 0 ? clean : withMetadata(clean, { managedFields: [{}] });
}

export async function tidyResources(run: Run, { object }: StepOf<"tidy-resources">): Promise<void> {
  const shape = crdShape(await liveCrd(run, object));
  const known = new Set(shape.versions.map(({ name }) => apiVersionOf(shape.group, name)));
  const [served] = resourcesServedBy(shape);
  if (!served) return;
  await forEachInBatches(objectsIn(run, shape, versionOf(served.apiVersion)), (resource) =>
    writeBack(run, resource, (current) => tidied(current, (apiVersion) => !known.has(apiVersion))),
  );
}

/**
 * Just after a version has gone, the garbage collector still asks for owners in it, takes the 404 for their deletion,
 * and deletes what they own. Later it no longer knows the version, and never collects those objects.
 */
export async function updateOwnerReferences(
  run: Run,
  { object, lasting }: StepOf<"update-owner-references">,
): Promise<void> {
  const shape = crdShape(await liveCrd(run, object));
  const served = resourcesServedBy(shape).filter(({ apiVersion }) => lasting?.includes(apiVersion) ?? true);
  const [current] = served;
  const namespaces = new Set<string | undefined>();
  for await (const { metadata } of current ? resourcesOf(run, shape) : []) namespaces.add(metadata.namespace);
  if (!current || namespaces.size === 0) return;
  const isStale = (owner: OwnerReference): boolean =>
    isKind(owner, current) && !served.some(({ apiVersion }) => apiVersion === owner.apiVersion);
  const [only] = namespaces.size === 1 ? namespaces : [];
  const { objects, gaps } = await takeCensus(
    run,
    only,
    ({ metadata }) => metadata.ownerReferences?.some(isStale) ?? false,
  );
  const renamed = ({ metadata: { ownerReferences = [] } }: KubeObject): JsonObject => ({
    metadata: {
      ownerReferences: ownerReferences.map((owner) =>
        isStale(owner) ? { ...owner, apiVersion: current.apiVersion } : owner,
      ),
    },
  });
  await forEachInBatches(objects, (dependent) =>
    run.amend(refOf(dependent), renamed).catch((error: unknown) => {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      run.cannotVerify(
        refOf(dependent),
        `it names its owner in a dropped version, which misleads the garbage collector: ${error.message}`,
      );
    }),
  );
  if (gaps.length > 0) run.cannotVerify(object, `its objects may own some ${listed(gaps)}, which cannot be listed`);
}
