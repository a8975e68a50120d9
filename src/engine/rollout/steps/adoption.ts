import type { KubeObject } from "../../../core/k8s/object.js";
import { belongsTo, releaseOf } from "../../../core/release/ownership/labels.js";
import { disowningPatch, takeoverPatch } from "../../../core/release/ownership/takeover.js";
import type { StepOf } from "../../../core/release/step.js";
import { readHelmRecords } from "../../../inputs/installers/helm/records.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import { Copies, copyName } from "../../ledger/copies.js";
import { Ledger } from "../../ledger/ledger.js";
import { secretNamespacesOf } from "../../ledger/remote.js";
import { helmRecordFor } from "../../observe/helm-record.js";
import { liveReader } from "../../observe/live-reader.js";
import { deleteObject } from "../deleting.js";
import { type Run, StepFailure } from "../run.js";

export async function adopt(run: Run, { object, uid }: StepOf<"adopt">): Promise<void> {
  await run.amend(object, (live) => {
    if (live.metadata.uid === uid) return takeoverPatch(live, run.id);
    throw new StepFailure("someone has replaced it since the checks ran, so its installer may still be at work");
  });
}

export async function saveHelmRecord(run: Run, { object, helmRelease }: StepOf<"save-helm-record">): Promise<void> {
  const record = await readHelmRecords(await liveReader(run), { ...object, name: helmRelease });
  const name = copyName(run.revision.startedAt, `helm.${object.namespace}.${helmRelease}`);
  const reveals = secretNamespacesOf(run.cache.inventory, run.id.namespace);
  await run.write(() =>
    new Copies(run.cluster, run.id, run).save({ name, holds: "helm-record", of: helmRelease }, record, reveals),
  );
}

export async function retireHelmRecord(run: Run, { object, helmRelease }: StepOf<"retire-helm-record">): Promise<void> {
  for (const revision of await readHelmRecords(await liveReader(run), { ...object, name: helmRelease }))
    await deleteObject(run, revision);
}

export async function writeHelmRecord(run: Run, { serverSide }: StepOf<"write-helm-record">): Promise<void> {
  const record = await helmRecordFor(run, await Ledger.open(run.cluster, run.id, run), serverSide);
  await run
    .write(() => run.cluster.create(record, { signal: run.signal }))
    .catch((error: unknown) => {
      // An earlier attempt has made it. The checks refuse one that anybody else made.
      if (!hasStatus(error, 409)) throw error;
    });
}

/** The marks go on first, since the server gives a changed field to whoever changed it. */
export async function disown(run: Run, { object, heir }: StepOf<"disown">): Promise<void> {
  const { labels, annotations } = heir ?? {};
  const isFree = (live: KubeObject): boolean => belongsTo(live, run.id) || !releaseOf(live);
  if (labels) await run.amend(object, (live) => (isFree(live) ? { metadata: { labels, annotations } } : undefined));
  await run.amend(object, (live) => (isFree(live) ? disowningPatch(live, run.id, heir?.manager) : undefined));
}
