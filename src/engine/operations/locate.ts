import { serversOf } from "../../core/checks/workloads.js";
import type { Installation } from "../../core/release/installation.js";
import type { Release, ReleaseId } from "../../core/release/release.js";
import { manifestsOfRecord } from "../../inputs/installers/helm/records.js";
import type { Source } from "../../inputs/sources/source.js";
import { type Reader, unlessForbidden } from "../../io/kube/reading.js";
import { ledgerRef } from "../ledger/names.js";
import { findInstallation, type Observation, type SearchOptions } from "../observe/find-installation.js";
import { liveReader } from "../observe/live-reader.js";
import { findChartValues, readHelmValues } from "./values/current-values.js";

/** What the user has said of the release, and what is assumed where nothing was said. */
export type Naming = Pick<SearchOptions, "given" | "assumed">;

/** A name that the user gives is first looked for among pawl's own ledgers. */
async function recordedInstallation({ cluster, signal }: Reader, id: ReleaseId): Promise<Observation | undefined> {
  const head = await cluster.get(ledgerRef(id), { signal, metadataOnly: true }).catch(unlessForbidden);
  const installation: Installation = { ...id, installer: { tool: "pawl", ...id } };
  return head ? { installation, isCertain: true, notChecked: [] } : undefined;
}

/** Finds what a source would upgrade. A chart may need the release's own values to render, or to name its objects. */
export async function locate(
  reader: Reader,
  source: Source,
  { given, assumed }: Naming,
  render: (source: Source, id: ReleaseId) => Promise<Release>,
): Promise<Observation> {
  const { cluster, signal } = reader;
  const recorded = given.name === undefined ? undefined : await recordedInstallation(reader, assumed);
  if (recorded) return recorded;
  const find = (release: Pick<Release, "kind" | "manifests">): Promise<Observation> =>
    findInstallation(cluster, release, { given, assumed, signal });
  const { chart, kind } = source;
  const current =
    chart &&
    (await (given.name === undefined
      ? findChartValues(reader, chart.values.chart, assumed.namespace)
      : readHelmValues(reader, assumed)));
  if (!current || current.unknown !== undefined) return find(await render(source, assumed));
  const id = { name: current.origin.name, namespace: current.origin.namespace };
  if (!current.helm) return (await recordedInstallation(reader, id)) ?? find(await render(source, id));
  // The objects tell whether Flux or another controller stands behind Helm.
  const stored = manifestsOfRecord(current.helm.record, (await liveReader(reader)).apis);
  const servers = serversOf({ manifests: stored });
  const found = await find({ kind, manifests: servers.length > 0 ? servers : stored });
  const { name, namespace, installer } = found.installation;
  const isIt = installer?.name !== undefined && name === id.name && namespace === id.namespace;
  return {
    installation: isIt ? found.installation : { ...id, installer: { tool: "helm", ...id } },
    isCertain: true,
    notChecked: [],
  };
}
