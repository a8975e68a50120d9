import { ApiCatalog } from "../../core/k8s/api-catalog.js";
import { hookOf } from "../../core/k8s/hooks.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { withStringDataEncoded } from "../../core/k8s/secrets.js";
import { digestOf } from "../../core/primitives/digest.js";
import { withoutValueAt } from "../../core/primitives/index.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { Plan } from "../../core/release/step.js";
import {
  hooksOfRecord,
  manifestsOfRecord,
  outcomeOfRecord,
  readHelmRecords,
  revisionOf,
  statusOf,
  valuesOfRecord,
} from "../../inputs/installers/helm/records.js";
import { withoutServerFields } from "../../inputs/sources/server-fields.js";
import type { Reader } from "../../io/kube/reading.js";
import { encodeSteps } from "../ledger/record.js";
import { liveReader } from "../observe/live-reader.js";
import type { ImportedRevision } from "./operation.js";

/** Half of the history, so that pawl's own revisions do not push them out at once. */
const MOST_IMPORTED = 5;

function importOf(record: KubeObject, apis: ApiCatalog | undefined): ImportedRevision {
  const { succeeded, version, deployedAt } = outcomeOfRecord(record);
  const revision = revisionOf(record);
  const manifests = [...manifestsOfRecord(record, apis), ...hooksOfRecord(record, apis)].filter(
    ({ object }) => object.metadata.name !== "" && hookOf(object)?.runs.length !== 0,
  );
  const objects = manifests.map(({ object, origin }) => ({
    object: withStringDataEncoded(withoutServerFields(withoutValueAt(object, ["status"]))),
    origin,
  }));
  const values = valuesOfRecord(record);
  return {
    record: {
      revision,
      operation: revision === 1 ? "install" : "upgrade",
      version,
      state: succeeded ? "succeeded" : "failed",
      sourceDigest: digestOf([version, values.supplied, objects.map(({ object }) => object)]),
      choices: [],
      total: 1,
      doneSteps: encodeSteps(new Set(succeeded ? [0] : []), 1),
      waitingOn: [],
      startedAt: deployedAt,
      finishedAt: deployedAt,
      message: "Imported from Helm.",
    },
    plan: {
      kind: "helm",
      objects,
      steps: [{ id: "verify", action: "verify", after: [] }],
      values,
      waived: [],
      overruled: [],
      kept: [],
    },
  };
}

/** The last revisions of the Helm release that an adoption retires, so that the adoption can be rolled back. */
export async function readHelmHistory(reader: Reader, id: ReleaseId, { steps }: Plan): Promise<ImportedRevision[]> {
  const retired = steps.flatMap((step) =>
    step.action === "retire-helm-record" ? { name: step.helmRelease, namespace: step.object.namespace } : [],
  );
  const release = retired.find(({ name }) => name === id.name) ?? retired[0];
  if (!release) return [];
  const cluster = await liveReader(reader);
  const records = await readHelmRecords(cluster, release);
  return records
    .filter((record, index) => index >= records.length - MOST_IMPORTED || statusOf(record) === "deployed")
    .map((record) => importOf(record, cluster.apis));
}
