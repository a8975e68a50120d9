import { fieldsSetBy } from "../../core/k8s/field-set.js";
import { hookOf, isHelmHook } from "../../core/k8s/hooks.js";
import { isPawlsManager, type KubeObject, keyOf, nameOf, type ObjectKey, refOf } from "../../core/k8s/object.js";
import { StepGraph } from "../../core/plan/step-graph.js";
import { InputError, listed, PawlError } from "../../core/primitives/index.js";
import { type JsonObject, jsonEqual, objectAt } from "../../core/primitives/json.js";
import type { Finished } from "../../core/release/events.js";
import { emptyFacts } from "../../core/release/facts.js";
import { belongsTo, releaseOf } from "../../core/release/ownership/labels.js";
import { describeRelease, type Manifest, type ReleaseId, UnknownReleaseError } from "../../core/release/release.js";
import type { Task } from "../../core/release/step.js";
import { helmMarks } from "../../inputs/installers/helm/marks.js";
import { readHelmRecords } from "../../inputs/installers/helm/records.js";
import { INSTALLERS } from "../../inputs/installers/index.js";
import type { Cluster } from "../../io/kube/cluster.js";
import type { Reader } from "../../io/kube/reading.js";
import { surveyObjects } from "../../io/kube/survey.js";
import { Ledger } from "../ledger/ledger.js";
import { unfinishedRevisions } from "../ledger/record.js";
import { helmRecordFor } from "../observe/helm-record.js";
import { readInstalledRelease } from "../observe/installed-release.js";
import { namespaceRef } from "../observe/live-objects.js";
import { liveReader } from "../observe/live-reader.js";
import { conclude, execute } from "./execute.js";
import { NOTHING_STORED, type OperationOptions, PASSED, type Preparation } from "./operation.js";

export interface ForgetOptions extends OperationOptions {
  /** The installer that is to carry on with the release. */
  to?: "helm";
}

const MAX_HELM_NAME_LENGTH = 53;

/** Helm's server-side apply would fail over a field that another manager holds too, or that the server cannot read. */
function suitsServerSide(manifests: readonly Manifest[], live: ReadonlyMap<ObjectKey, KubeObject>): boolean {
  return manifests.every(({ object, droppedFields, beforeHooks }) => {
    const others = (live.get(keyOf(object))?.metadata.managedFields ?? []).filter(
      ({ manager = "" }) => !isPawlsManager(manager),
    );
    const isShared = others.some(({ fieldsV1 = {} }) => holdsValue(fieldsSetBy(fieldsV1, object)));
    return beforeHooks || hookOf(object) || (!droppedFields && !isShared);
  });
}

/** Holding a list's item, which is written `.`, is no claim on any of its values. */
function holdsValue(fields: JsonObject): boolean {
  return Object.entries(fields).some(
    ([key, inner]) => key !== "." && (jsonEqual(inner, {}) || holdsValue(objectAt(inner) ?? {})),
  );
}

/** Helm deletes all that its manifest lists, whoever made it. */
function refuseShared(id: ReleaseId, shared: readonly KubeObject[]): void {
  if (shared.length === 0) return;
  throw new PawlError(
    `${describeRelease(id)} only shares ${listed(shared.map(nameOf))}, which Helm would delete with it. Leave that out of the release first`,
  );
}

async function recordTask(reader: Reader, ledger: Ledger, serverSide: boolean): Promise<Task> {
  const { id, revisions } = ledger;
  if (id.name.length > MAX_HELM_NAME_LENGTH)
    throw new InputError(`Helm takes no release name of more than ${MAX_HELM_NAME_LENGTH} characters`);
  const record = await helmRecordFor(reader, ledger, serverSide);
  const isResumed = unfinishedRevisions(revisions).some(({ choices }) => choices.includes("to-helm"));
  const existing = await readHelmRecords(await liveReader(reader), id, { metadataOnly: true });
  if (existing.some((other) => !isResumed || keyOf(other) !== keyOf(record)))
    throw new PawlError(`Helm already has a release ${describeRelease(id)}, so nothing was changed`);
  return { action: "write-helm-record", object: refOf(record), serverSide };
}

/** An attempt that stopped is planned anew, since its successor may name another heir. */
async function prepareForgetting(reader: Reader, ledger: Ledger, { to }: ForgetOptions): Promise<Preparation> {
  const { cluster, signal } = reader;
  const { id, record, latest, revisions } = ledger;
  if (!record || !latest) throw new UnknownReleaseError(id);
  const [inventory, seen] = [await ledger.inventory(reader), emptyFacts(id, INSTALLERS)];
  const graph = new StepGraph();
  const plan = { ...NOTHING_STORED, objects: [], steps: graph.steps, kept: [] };
  if (record.erasing) return { result: PASSED, work: { plan, inventory, seen } };
  if (to && unfinishedRevisions(revisions).some(({ operation }) => operation === "uninstall"))
    throw new PawlError(
      `${describeRelease(id)} is partly uninstalled, so it cannot be handed to Helm. Apply it again first`,
    );

  const refs = [namespaceRef(id.namespace), ...[...inventory.values()].map(({ ref }) => ref)];
  const { found, unreadable } = await surveyObjects(cluster, refs, {
    apis: await cluster.discover({ signal }),
    signal,
  });
  const [why] = [...unreadable].flatMap(([key, reason]) => (inventory.has(key) ? reason : []));
  if (why !== undefined)
    throw new PawlError(`an object of ${describeRelease(id)} cannot be read, so nothing was changed: ${why}`);
  const manifests = (await readInstalledRelease(ledger, reader))?.manifests ?? [];
  const unmarked = new Set(
    manifests.flatMap(({ object, beforeHooks }) => (beforeHooks || isHelmHook(object) ? keyOf(object) : [])),
  );
  const taskFor = ([key, live]: [ObjectKey, KubeObject]): Task[] => {
    const { shared, uid } = inventory.get(key) ?? {};
    const wasGivenUp = latest.operation === "forget" && !shared && !releaseOf(live) && uid === live.metadata.uid;
    if (!belongsTo(live, id) && !wasGivenUp) return shared ? [{ action: "unshare", object: refOf(live) }] : [];
    const isMarked = inventory.has(key) && !unmarked.has(key);
    return [{ action: "disown", object: refOf(live), heir: to && { manager: "helm", ...(isMarked && helmMarks(id)) } }];
  };
  if (to) {
    refuseShared(
      id,
      [...found].flatMap(([key, live]) =>
        inventory.get(key)?.shared && !unmarked.has(key) && !belongsTo(live, id) ? live : [],
      ),
    );
    graph.stage("Helm's record", [await recordTask(reader, ledger, suitsServerSide(manifests, found))]);
  }
  graph.stage("objects", [...found].flatMap(taskFor));
  graph.stage("ledger", [{ action: "checkpoint", title: "ledger" }]);
  const revision = {
    operation: "forget" as const,
    version: latest.version,
    sourceDigest: "",
    choices: to ? ["to-helm"] : [],
  };
  return { result: PASSED, work: { revision, plan, inventory, seen } };
}

/** Gives a release up and leaves its objects as they run. Ends as `apply` does. */
export async function forget(cluster: Cluster, id: ReleaseId, options: ForgetOptions = {}): Promise<Finished> {
  return conclude(
    await execute(cluster, id, options, (ledger, signal) => prepareForgetting({ cluster, signal }, ledger, options)),
    options,
  );
}
