import { InputError, PawlError } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { describeRelease, type ReleaseId, UnknownReleaseError } from "../../../core/release/release.js";
import type { CallOptions, Cluster } from "../../../io/kube/cluster.js";
import { Ledger } from "../../ledger/ledger.js";
import { currentRevisionOf, readValuesOf } from "./current-values.js";

export interface ValuesOptions extends CallOptions {
  /** By default, the one whose values an apply would use. */
  revision?: number;
}

/** The values that a revision's chart was given, without the chart's defaults. */
export async function releaseValues(cluster: Cluster, id: ReleaseId, options: ValuesOptions = {}): Promise<JsonObject> {
  const { revision, signal } = options;
  const ledger = await Ledger.open(cluster, id, { signal });
  const current = currentRevisionOf(ledger);
  if (!current) throw new UnknownReleaseError(id);
  const record = revision === undefined ? current : ledger.revisions.find((each) => each.revision === revision);
  if (!record)
    throw new InputError(`${describeRelease(id)} has no revision ${revision}; "pawl history ${id.name}" lists them`);
  const found = await readValuesOf({ cluster, signal }, ledger, record);
  if (!found)
    throw new InputError(`revision ${record.revision} has no values, since it was not made from a Helm chart`);
  if (found.unknown !== undefined) throw new PawlError(found.unknown);
  return found.values.supplied;
}
