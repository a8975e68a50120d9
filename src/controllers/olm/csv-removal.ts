import { uninstallFromDyingNamespace } from "../../engine/dying-namespace.js";
import { uninstall } from "../../engine/uninstall.js";
import { UnknownReleaseError } from "../../ledger/ledger.js";
import { PawlError } from "../../model/errors.js";
import { NAMESPACE } from "../../model/kinds.js";
import type { KubeObject } from "../../model/object.js";
import type { ReleaseId } from "../../model/release.js";
import type { Context } from "../../operator/context.js";
import type { ControllerSettings } from "../program.js";
import { setPhase } from "./csv-status.js";

/** Removes the operator of a package's last CSV. Its CRDs and their objects stay. */
export async function removeOperator(
  csv: KubeObject,
  id: ReleaseId,
  { timeoutMs }: ControllerSettings,
  { cluster, signal }: Context,
): Promise<void> {
  await cluster.discover({ refresh: true });
  const home = await cluster.get({ ...NAMESPACE, name: id.namespace }, { metadataOnly: true });
  if (home?.metadata.deletionTimestamp) return uninstallFromDyingNamespace(cluster, id, { signal });
  await setPhase(cluster, csv, "Deleting", "Uninstalling", "Removing the operator. Its CRDs and their objects stay.");
  try {
    const { outcome, message } = await uninstall(cluster, id, { data: "keep", timeoutMs, signal });
    if (outcome !== "succeeded") throw new PawlError(message);
  } catch (error) {
    if (!(error instanceof UnknownReleaseError)) throw error;
  }
}
