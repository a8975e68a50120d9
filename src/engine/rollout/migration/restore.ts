import { crdShape } from "../../../core/k8s/crd.js";
import { CRD } from "../../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject, type OwnerReference, refOf, versionOf } from "../../../core/k8s/object.js";
import { counted, InputError, PawlError } from "../../../core/primitives/index.js";
import type { Mapping } from "../../../core/release/mapping.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import { type Reader, readLive } from "../../../io/kube/reading.js";
import type { SavedCopy } from "../../ledger/copies.js";
import { isBridged } from "./bridge.js";
import { forEachInBatches } from "./rewriting.js";
import { arrivalOf, type Destination, describeMisfit, tryOut } from "./trial.js";
import { MIGRATED_ANNOTATION } from "./whole-objects.js";

export interface Restored {
  created: number;
  overwritten: number;
  /** They exist, and were left as they are. */
  skipped: number;
}

interface Restoration extends Reader {
  overwrite?: boolean;
  convert?: Mapping;
  assertHeld: () => void;
}

const MISFITS_SHOWN = 10;

async function destinationOf(
  restoration: Restoration,
  { of: name }: SavedCopy,
  sample: KubeObject,
): Promise<Destination> {
  const { convert } = restoration;
  if (convert && !convert.has(name))
    throw new InputError(`--convert has no steps for ${name}, whose objects this copy holds`);
  const live = await readLive(restoration, { ...CRD, name });
  if (!live) throw new PawlError(`the cluster has no CRD ${name}; install the operator first`);
  const crd = crdShape(live);
  if (convert && isBridged(crd))
    throw new InputError(`${name} is being migrated; restore without --convert, and the migration maps the objects`);
  // With no converter, only the stored version holds an object whole.
  const saved =
    crd.convertsByWebhook &&
    !convert &&
    crd.versions.find((version) => version.served && version.name === versionOf(sample.apiVersion));
  return {
    crd,
    version: (saved || crd.versions.find(({ storage }) => storage))?.name ?? "",
    edits: convert?.get(name) ?? [],
  };
}

/** The garbage collector would at once delete an object whose owners are all gone. */
async function livingOwners(
  reader: Reader,
  { metadata: { ownerReferences = [], namespace } }: KubeObject,
): Promise<OwnerReference[]> {
  const owners = await Promise.all(
    ownerReferences.map(({ apiVersion, kind, name }) =>
      readLive(reader, { apiVersion, kind, name, namespace }, { metadataOnly: true }),
    ),
  );
  return ownerReferences.filter(({ uid }, index) => owners[index]?.metadata.uid === uid);
}

async function restoreOne(
  restoration: Restoration,
  saved: KubeObject,
  hasStatusSubresource: boolean,
): Promise<keyof Restored> {
  const { cluster, signal, overwrite, assertHeld } = restoration;
  const {
    name,
    namespace,
    labels,
    finalizers,
    annotations: { [MIGRATED_ANNOTATION]: _, ...annotations } = {},
  } = saved.metadata;
  for (;;) {
    const live = await cluster.get(refOf(saved), { signal });
    if (live && !overwrite) return "skipped";
    const metadata = live
      ? { ...live.metadata, labels, annotations }
      : { name, namespace, labels, annotations, finalizers, ownerReferences: await livingOwners(restoration, saved) };
    assertHeld();
    try {
      const object = { ...saved, metadata };
      const written = await (live ? cluster.replace(object, { signal }) : cluster.create(object, { signal }));
      const status = { type: "json" as const, body: [{ op: "add", path: "/status", value: saved.status }] };
      if (hasStatusSubresource && saved.status)
        await cluster.patch(refOf(written), status, { subresource: "status", signal });
      return live ? "overwritten" : "created";
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}

async function refuseMisfits(objects: AsyncIterable<KubeObject>, destination: Destination): Promise<void> {
  const { failing, misfits } = await tryOut(objects, destination);
  if (failing === 0) return;
  const lines = misfits
    .slice(0, MISFITS_SHOWN)
    .map((misfit) => `  ${fullNameOf(misfit.object)}: ${describeMisfit(misfit)}`);
  throw new PawlError(
    [
      `nothing was restored, since ${counted(failing, "object")} would not survive in ${destination.version}. Pass --convert FILE to map them.`,
      ...lines,
    ].join("\n"),
  );
}

/** `objects` reads the copy anew at each call, so that it is never held whole. */
export async function restore(
  restoration: Restoration,
  copy: SavedCopy,
  objects: () => AsyncIterable<KubeObject>,
): Promise<Restored> {
  let destination: Destination | undefined;
  for await (const sample of copy.holds === "resources" ? objects() : []) {
    destination = await destinationOf(restoration, copy, sample);
    await refuseMisfits(objects(), destination);
    break;
  }
  const version = destination?.crd.versions.find(({ name }) => name === destination.version);
  const restored: Restored = { created: 0, overwritten: 0, skipped: 0 };
  await forEachInBatches(objects(), async (saved) => {
    const object = destination ? (await arrivalOf(saved, destination)).object : saved;
    const fate = await restoreOne(restoration, object, version?.hasStatusSubresource ?? false);
    restored[fate]++;
  });
  return restored;
}
