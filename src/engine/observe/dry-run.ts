import { randomBytes } from "node:crypto";
import { type MalformedField, malformedFields, withoutMalformedFields } from "../../core/k8s/malformed-fields.js";
import {
  FIELD_MANAGER,
  type KubeObject,
  keyOf,
  type ManagedFieldsEntry,
  MUST_NOT_EXIST,
  withMetadata,
} from "../../core/k8s/object.js";
import { REPLICAS, replicasToKeep } from "../../core/k8s/workload.js";
import { withoutValueAt, withValueAt } from "../../core/primitives/index.js";
import { jsonEqual, numberAt, objectsAt, stringAt, valueAt } from "../../core/primitives/json.js";
import type { DryRun, DryRunOutcome, Facts, Refusal } from "../../core/release/facts.js";
import type { FieldConflict } from "../../core/release/ownership/field-ownership.js";
import { releaseOf, requestFor } from "../../core/release/ownership/labels.js";
import { strandedStrategy } from "../../core/release/ownership/managed-fields.js";
import { managersAfterReclaim } from "../../core/release/ownership/restored.js";
import { managersAfterTakeover } from "../../core/release/ownership/takeover.js";
import { holdsData, isRecreatedHook } from "../../core/release/retention.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { dryRunAfterTakeover } from "./adopted-dry-run.js";
import { negotiatedApply } from "./negotiated-apply.js";
import type { Prerequisites } from "./prerequisites.js";

/** Every cluster has it, so an object whose own Namespace is yet to be made can be validated there. */
const STAND_IN_NAMESPACE = "default";

export interface DryRunScene {
  cluster: Cluster;
  facts: Facts;
  /** All of the release's. */
  objects: readonly KubeObject[];
  prerequisites: Prerequisites;
  /** Whether the fields of an object's present installer will be taken over. */
  adopt?: boolean;
  signal: AbortSignal | undefined;
}

function refusalOf({ status, message, causes }: ApiError): Refusal {
  return { status, message, causes: causes.map((cause) => ({ field: cause.field, message: cause.message })) };
}

/** As long as the real name, so that it meets the same limits. */
function underFreeName(object: KubeObject): KubeObject {
  const stem = object.metadata.name.slice(0, -6).replace(/[.-]+$/, "") || "x";
  return withMetadata(object, { name: `${stem}${randomBytes(3).toString("hex")}` });
}

/** What the installer would send for an object, and as which field manager. */
export function trialRequestFor(
  object: KubeObject,
  { method, shared, id }: Facts,
): { body: KubeObject; manager: string } {
  if (!method) return requestFor({ object, shared: shared.has(keyOf(object)) }, id);
  return { body: method.marked?.(object) ?? object, manager: method.serverSide?.manager ?? FIELD_MANAGER };
}

/** The dry runs of one object, which loses its malformed fields as the server names them. */
class Trial {
  readonly malformed: MalformedField[] = [];
  conflicts: FieldConflict[] = [];
  object: KubeObject;
  readonly #scene: DryRunScene;

  constructor(object: KubeObject, scene: DryRunScene) {
    this.object = object;
    this.#scene = scene;
  }

  async ask(vary: (body: KubeObject) => KubeObject = (body) => body): Promise<KubeObject | ApiError> {
    const { cluster, facts, signal } = this.#scene;
    for (;;) {
      const { body, manager } = trialRequestFor(this.object, facts);
      try {
        return await negotiatedApply(cluster, vary(body), {
          dryRun: true,
          overrule: true,
          fieldManager: manager,
          signal,
          onConflicts: (conflicts) => (this.conflicts = conflicts),
        });
      } catch (error) {
        if (error instanceof UnknownKindError) return new ApiError(404, error.message);
        if (!(error instanceof ApiError)) throw error;
        if (!this.#fix(error)) return error;
      }
    }
  }

  #fix(error: ApiError): boolean {
    const fields = error.status === 500 ? (malformedFields(this.object, error.message) ?? []) : [];
    this.malformed.push(...fields);
    const fixed = withoutMalformedFields(this.object, fields);
    const isProgress =
      fields.length > 0 && fields.every(({ problem }) => problem !== "mistyped") && !jsonEqual(fixed, this.object);
    this.object = fixed;
    return isProgress;
  }
}

const AWAITS_NAMESPACE = "admission can validate an object only once its Namespace exists";

async function validateInAbsentNamespace(trial: Trial, prerequisites: Prerequisites): Promise<DryRunOutcome> {
  const standIn = await trial.ask((body) =>
    withMetadata(body, { namespace: STAND_IN_NAMESPACE, resourceVersion: MUST_NOT_EXIST }),
  );
  trial.conflicts = [];
  if (!(standIn instanceof ApiError)) return { outcome: "deferred", why: AWAITS_NAMESPACE };
  // Validation is the same in every namespace. Policies and quotas are not.
  const isInvalid = standIn.status === 422 && !/AdmissionPolicy|admission webhook/.test(standIn.message);
  if (isInvalid || standIn.status === 413 || trial.malformed.some(({ problem }) => problem === "mistyped")) {
    return { outcome: "refused", refusal: refusalOf(standIn) };
  }
  const answer = await trial.ask();
  if (answer instanceof ApiError && answer.about.kind !== "namespaces" && !prerequisites.behind(trial.object, answer)) {
    return { outcome: "refused", refusal: refusalOf(answer) };
  }
  return { outcome: "deferred", why: "the server can validate an object only once its Namespace exists" };
}

/** A copy of a Service cannot have the original's address or node ports, but its successor can. */
function isOverOwnAddress({ causes }: ApiError, live: KubeObject): boolean {
  const held = [
    stringAt(live, "spec", "clusterIP"),
    ...objectsAt(live, "spec", "ports").map((port) => numberAt(port, "nodePort")),
  ];
  const isOwn = ({ message }: { message: string }): boolean =>
    message.includes("already allocated") && message.split(/[^\w.]+/).some((word) => held.map(String).includes(word));
  return causes.length > 0 && causes.every(isOwn);
}

/** The object's field managers after the step in which pawl takes its fields over. Undefined if there is no such step. */
function managersToCome(live: KubeObject, { facts, adopt }: DryRunScene): ManagedFieldsEntry[] | undefined {
  const reclaimed = facts.restored.get(keyOf(live));
  if (reclaimed) return managersAfterReclaim(live, reclaimed);
  return adopt && !releaseOf(live) && !facts.shared.has(keyOf(live)) ? managersAfterTakeover(live) : undefined;
}

async function onceAdopted(
  trial: Trial,
  merged: KubeObject | ApiError,
  scene: DryRunScene,
): Promise<KubeObject | ApiError> {
  const { cluster, facts, signal } = scene;
  const live = facts.live.get(keyOf(trial.object));
  const managers = live?.apiVersion === trial.object.apiVersion ? managersToCome(live, scene) : undefined;
  if (!live || !managers) return merged;
  const { conflicts } = trial;
  const applied = merged instanceof ApiError && merged.status === 422 ? await trial.ask(underFreeName) : merged;
  trial.conflicts = conflicts;
  return applied instanceof ApiError ? merged : dryRunAfterTakeover(cluster, live, applied, { managers, signal });
}

/** Before its apply, pawl takes hold of a stranded strategy and lets go of `replicas`. No dry run can do that. */
function asWritten(
  answer: KubeObject,
  object: KubeObject,
  live: KubeObject | undefined,
  scene: DryRunScene,
): KubeObject {
  const [stranded, replicas] = [strandedStrategy(object, live), replicasToKeep(object, live, scene.objects)];
  const restated = stranded ? withValueAt(answer, stranded.path, valueAt(object, ...stranded.path)) : answer;
  const scaled = replicas === undefined ? restated : withValueAt(restated, REPLICAS, replicas);
  return withMetadata(scaled, { name: object.metadata.name });
}

function isMadeAnew(object: KubeObject, live: KubeObject | undefined): boolean {
  if (!live) return false;
  return isRecreatedHook(object) || (live.metadata.deletionTimestamp !== undefined && !holdsData(object));
}

async function evaluate(trial: Trial, scene: DryRunScene): Promise<DryRunOutcome> {
  const { facts, prerequisites } = scene;
  const { object } = trial;
  const why = prerequisites.beforeAsking(object);
  if (why) return { outcome: "deferred", why };
  if (prerequisites.awaitsNamespace(object)) return validateInAbsentNamespace(trial, prerequisites);

  const live = facts.live.get(keyOf(object));
  const startsAfresh = isMadeAnew(object, live);
  const isAsSent = startsAfresh || facts.method?.serverSide !== undefined;
  const stranded = isAsSent ? undefined : strandedStrategy(object, live);
  const merged = await trial.ask((body) => {
    if (startsAfresh) return underFreeName(body);
    return stranded ? withoutValueAt(body, stranded.path) : body;
  });
  const answer = startsAfresh ? merged : await onceAdopted(trial, merged, scene);
  if (!(answer instanceof ApiError))
    return { outcome: "accepted", result: asWritten(answer, object, isAsSent ? undefined : live, scene) };
  const explanation = prerequisites.behind(object, answer);
  if (explanation) return { outcome: "deferred", why: explanation };
  const refusal = refusalOf(answer);
  if (answer.status !== 422 || !live || startsAfresh || holdsData(object)) return { outcome: "refused", refusal };
  const { conflicts } = trial;
  const asNew = await trial.ask(underFreeName);
  trial.conflicts = conflicts;
  const stands = asNew instanceof ApiError && !prerequisites.behind(object, asNew) && !isOverOwnAddress(asNew, live);
  return { outcome: "refused", refusal, asNew: stands ? refusalOf(asNew) : "accepted" };
}

/** Asks the server what it would say to this object. `fixed` is the object without its malformed fields. */
export async function dryRunOf(object: KubeObject, scene: DryRunScene): Promise<{ dryRun: DryRun; fixed: KubeObject }> {
  const trial = new Trial(object, scene);
  const outcome = await evaluate(trial, scene);
  return { dryRun: { ...outcome, malformed: trial.malformed, conflicts: trial.conflicts }, fixed: trial.object };
}
