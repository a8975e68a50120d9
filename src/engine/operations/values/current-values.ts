import { endsRelease } from "../../../core/k8s/hooks.js";
import { refOf } from "../../../core/k8s/object.js";
import { listed } from "../../../core/primitives/index.js";
import { isSucceededBy } from "../../../core/release/ownership/installer.js";
import type { Release, ReleaseId } from "../../../core/release/release.js";
import type { ChartValues, ValuesOrigin } from "../../../core/release/values/chart-values.js";
import {
  chartFilesOf,
  type HelmRevision,
  listHelmReleases,
  readCurrentRevision,
  revisionOf,
} from "../../../inputs/installers/helm/records.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { type Reader, unlessForbidden } from "../../../io/kube/reading.js";
import { Ledger } from "../../ledger/ledger.js";
import { doneStepsOf, type RevisionRecord } from "../../ledger/record.js";
import { listReleases } from "../../ledger/status.js";
import { liveReader } from "../../observe/live-reader.js";
import type { FormerChart } from "./value-findings.js";

/** The values of the release that runs. */
export type CurrentValues =
  | { origin: ValuesOrigin; values: ChartValues; helm?: HelmRevision; unknown?: undefined }
  /** `unknown` says why, as a sentence without its full stop. */
  | { unknown: string; version?: string };

/** Undefined if the revision's source was no chart. */
export async function readValuesOf(
  reader: Reader,
  ledger: Ledger,
  record: RevisionRecord,
): Promise<CurrentValues | undefined> {
  const { revision, version } = record;
  const { kind, values, missingIn } = await ledger.planOf(record, reader);
  if (kind !== "helm") return undefined;
  if (values) return { origin: { installer: "pawl", ...ledger.id, revision }, values };
  const why = missingIn
    ? `the part of the ledger in ${listed(missingIn)} has gone or may not be read`
    : "they date from before pawl stored values";
  return { unknown: `the values of revision ${revision} are unknown, since ${why}`, version };
}

/** As with Helm, the current revision is the last that succeeded, and else the latest. */
export function currentRevisionOf({ revisions }: Ledger): RevisionRecord | undefined {
  const applied = revisions.filter(({ operation }) => !endsRelease(operation));
  return applied.findLast(({ state }) => state === "succeeded") ?? applied.at(-1);
}

export async function readLedgerValues(reader: Reader, ledger: Ledger): Promise<CurrentValues | undefined> {
  const record = currentRevisionOf(ledger);
  const current = record && (await readValuesOf(reader, ledger, record));
  // It stopped before it had stored its plan whole, and so has changed nothing.
  return record && current?.unknown && doneStepsOf(record).size === 0 && record.remote ? undefined : current;
}

/** Undefined if Helm has no such release. */
export async function readHelmValues(reader: Reader, id: ReleaseId): Promise<CurrentValues | undefined> {
  const helm = await readCurrentRevision(await liveReader(reader), id).catch(
    (error: unknown) => unlessForbidden(error) ?? null,
  );
  if (helm === null)
    return { unknown: `the values of the Helm release ${id.name} are unknown, since its record may not be read` };
  if (!helm) return undefined;
  const origin = { installer: "helm" as const, name: id.name, namespace: id.namespace, revision: helm.revision };
  return { origin, values: helm.values, helm };
}

/** Helm has made objects of this release, so a record that is missing does not mean that there were no values. */
export async function requireHelmValues(reader: Reader, id: ReleaseId): Promise<CurrentValues> {
  const unknown = `the values of the Helm release ${id.name} are unknown, since ${id.namespace} holds no record of it`;
  return (await readHelmValues(reader, id)) ?? { unknown };
}

/** Those of the Helm release that an adoption would replace. It may have another name or namespace. */
export async function readAdoptedValues(
  reader: Reader,
  id: ReleaseId,
  render: () => Promise<Release>,
): Promise<CurrentValues | undefined> {
  const namesake = await readHelmValues(reader, id);
  if (namesake) return namesake;
  const refs = (await render()).manifests.map(({ object }) => refOf(object));
  for (const object of await (await liveReader(reader)).findAll(refs)) {
    const installer = INSTALLERS.of(object);
    const usesHelm = INSTALLERS.traits(installer).usesHelm?.(installer);
    if (usesHelm && INSTALLERS.keepsList(installer) && isSucceededBy(installer, id.namespace, [object]))
      return requireHelmValues(reader, installer);
  }
  return undefined;
}

/** The values of the one release of a chart in a namespace, pawl's or Helm's. Undefined if there are none or several. */
export async function findChartValues(
  reader: Reader,
  chart: string,
  namespace: string,
): Promise<CurrentValues | undefined> {
  const [own = [], names] = await Promise.all([
    listReleases(reader.cluster, namespace, reader).catch(unlessForbidden),
    liveReader(reader).then((cluster) => listHelmReleases(cluster, namespace)),
  ]);
  const readOwn = async (id: ReleaseId): Promise<CurrentValues | undefined> =>
    readLedgerValues(reader, await Ledger.open(reader.cluster, id, reader));
  // Another release's damaged record is no concern of this one.
  const all = await Promise.allSettled([
    ...own.map(readOwn),
    ...names.map((name) => readHelmValues(reader, { name, namespace })),
  ]);
  const found = all
    .map((outcome) => (outcome.status === "fulfilled" ? outcome.value : undefined))
    .filter((current) => current && current.unknown === undefined && current.values.chart === chart);
  return found.length === 1 ? found[0] : undefined;
}

/** An adoption carries on Helm's count. */
export function nextRevision(ledger: Ledger | undefined, current: CurrentValues | undefined): number {
  const helm = current?.unknown === undefined ? current?.helm : undefined;
  return (ledger?.revisions.at(-1)?.revision ?? (helm ? revisionOf(helm.latest) : 0)) + 1;
}

/** The chart that runs, as far as its installer has stored it. */
export async function formerChartOf(current: CurrentValues | undefined): Promise<FormerChart | undefined> {
  if (!current || current.unknown !== undefined) return undefined;
  const { values, helm } = current;
  const files = helm && chartFilesOf(helm);
  if (!files) return { values, templates: helm?.templates };
  const { helmSource } = await import("../../../inputs/sources/helm/helm-source.js");
  return { values, chart: (await helmSource({ name: values.chart, files, isEdited: true }, {})).chart };
}
