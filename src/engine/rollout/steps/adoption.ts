import { takeoverPatch } from "../../../core/release/ownership/takeover.js";
import type { StepOf } from "../../../core/release/step.js";
import { readHelmRecords } from "../../../inputs/installers/helm/records.js";
import { Copies, copyName } from "../../ledger/copies.js";
import { secretNamespacesOf } from "../../ledger/remote.js";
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
