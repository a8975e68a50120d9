import { endsRelease } from "../../core/k8s/hooks.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { listed, PawlError } from "../../core/primitives/index.js";
import { describeRelease, UnknownReleaseError } from "../../core/release/release.js";
import { helmRecordOf } from "../../inputs/installers/helm/write-record.js";
import type { Reader } from "../../io/kube/reading.js";
import { Ledger } from "../ledger/ledger.js";
import { readInstalledRelease } from "./installed-release.js";

/** The release as Helm's record. Its revision carries on pawl's count. */
export async function helmRecordFor(reader: Reader, ledger: Ledger, serverSide: boolean): Promise<KubeObject> {
  const { id } = ledger;
  const [applied, release] = [await ledger.appliedPlans(reader), await readInstalledRelease(ledger, reader)];
  const revisions = ledger.revisions.filter(({ operation }) => !endsRelease(operation));
  const [latest, good] = [revisions.at(-1), revisions.findLast(({ state }) => state === "succeeded")];
  if (!release || !latest) throw new UnknownReleaseError(id);
  const refusal = `${describeRelease(id)} cannot be handed to Helm`;
  const missingIn = applied.flatMap((plan) => plan.missingIn ?? []);
  if (missingIn.length > 0)
    throw new PawlError(`${refusal}, since the part of its ledger in ${listed(missingIn)} has gone or may not be read`);
  if (release.kind === "helm" && !release.values)
    throw new PawlError(
      `${refusal}, since its values date from before pawl stored them. Apply it once with its values in full`,
    );
  return helmRecordOf(
    id,
    { revision: latest.revision, version: (good ?? latest).version, release, serverSide },
    new Date(),
  );
}
