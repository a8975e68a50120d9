import type { CallOptions, Cluster } from "../kube/cluster.js";
import { Ledger, UnknownReleaseError } from "../ledger/ledger.js";
import { describeRelease } from "../ledger/names.js";
import { InputError, PawlError } from "../model/errors.js";
import type { JsonObject } from "../model/json.js";
import type { ReleaseId } from "../model/release.js";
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
