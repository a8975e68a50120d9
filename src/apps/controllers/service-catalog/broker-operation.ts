import { type NewCondition, storedCondition } from "../../../core/k8s/conditions.js";
import { shortened } from "../../../core/primitives/index.js";
import { type JsonObject, stringAt } from "../../../core/primitives/json.js";
import type { Context } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { conditionsFor, timestamp, writeStatus } from "../status.js";
import type { Resource, Status, Whereabouts } from "./api.js";
import { BrokerClient, pathOf, type Reply, type Request } from "./client.js";
import { RetryableError } from "./retryable-error.js";
import { verdictOf } from "./verdicts.js";

const RETRY_FOR_MS = 7 * 24 * 3_600_000;
const PAUSE_MS = { shortest: 1000, longestPoll: 30_000, longestRetry: 300_000 };
const AT_ONCE: Again = { againInMs: 0 };
const IDLE: Status = {
  currentOperation: undefined,
  asyncOpInProgress: false,
  lastOperation: undefined,
  pollingSince: undefined,
};

type Making = "Provision" | "Update" | "Bind";

const REASONS = {
  Provision: { running: "Provisioning", failed: "ProvisionCallFailed" },
  Update: { running: "UpdatingInstance", failed: "UpdateInstanceCallFailed" },
  Deprovision: { running: "Deprovisioning", failed: "DeprovisionCallFailed" },
  Bind: { running: "Binding", failed: "BindCallFailed" },
  Unbind: { running: "Unbinding", failed: "UnbindCallFailed" },
} as const;

/** What differs between an instance and a binding. */
export interface Subject {
  removal: "Deprovision" | "Unbind";
  /** Says whether the broker may hold something: `Required`, `NotRequired` or `Succeeded`. */
  removalField: "deprovisionStatus" | "unbindStatus";
  acceptsIncomplete: boolean;
  /** The plan's `maximum_polling_duration`. */
  longestPollMs?: number;
  /** Hides the resource's secret parameters in the broker's words. */
  scrub: (text: string) => string;
  /** Records a success with `succeed`. `body` is absent after polling. */
  onSuccess(body: JsonObject | undefined): Promise<void>;
}

/** One resource's exchange with its broker, a step in each reconcile. All that it knows between reconciles is in the status. */
export class BrokerOperation {
  readonly #context: Context;
  readonly #resource: Resource;
  readonly #subject: Subject;

  constructor(context: Context, resource: Resource, subject: Subject) {
    this.#context = context;
    this.#resource = resource;
    this.#subject = subject;
  }

  get status(): Status {
    return this.#resource.status ?? {};
  }

  get mayExist(): boolean {
    return this.status[this.#subject.removalField] === "Required";
  }

  /** `failed` sets or clears the Failed condition, which otherwise stays as it is. */
  report(fields: Status, ready: Omit<NewCondition, "type">, failed?: boolean): Promise<void> {
    const condition = { ...ready, message: shortened(this.#subject.scrub(ready.message ?? ""), 4000) };
    return writeStatus(this.#context.cluster, this.#resource, (current) => {
      const failure =
        failed === undefined
          ? storedCondition(current, "Failed")
          : failed && { ...condition, type: "Failed", status: "True" as const };
      return {
        ...fields,
        conditions: conditionsFor(current, [{ ...condition, type: "Ready" }, ...(failure ? [failure] : [])]),
      };
    });
  }

  succeed(fields: Status, reason: string, message: string): Promise<void> {
    const done = { ...IDLE, operationStartTime: undefined, reconciledGeneration: this.status.observedGeneration };
    return this.report({ ...done, ...fields }, { status: "True", reason, message }, false);
  }

  async send(request: Request, where = this.status.atBroker): Promise<Reply> {
    return (await BrokerClient.named(this.#context, where?.broker ?? "")).send(request);
  }

  /** The next step of what an earlier reconcile began. Undefined if nothing is under way. */
  resume(): Promise<Again> | undefined {
    const { orphanMitigationInProgress, asyncOpInProgress, currentOperation, observedGeneration } = this.status;
    if (orphanMitigationInProgress) return this.#mitigate();
    if (asyncOpInProgress) return this.#pollMaking();
    // A request whose answer never got recorded asked for something else than the spec does now.
    const isOutdated =
      currentOperation && currentOperation !== "Update" && observedGeneration !== this.#resource.metadata.generation;
    return isOutdated ? this.#beginMitigation("The spec has changed under an unanswered request.", false) : undefined;
  }

  /** Records the intent, and then asks. */
  async ask(operation: Making, atBroker: Whereabouts, body: JsonObject, fields: Status = {}): Promise<Again> {
    const client = await BrokerClient.named(
      this.#context,
      atBroker.broker,
      operation === "Provision" && !this.mayExist,
    );
    const { generation } = this.#resource.metadata;
    const [isUpdate, mayHaveExisted] = [operation === "Update", this.mayExist];
    const isRetry = this.status.observedGeneration === generation && this.status.operationStartTime !== undefined;
    const intent = {
      ...fields,
      atBroker,
      currentOperation: operation,
      observedGeneration: generation,
      operationStartTime: isRetry ? this.status.operationStartTime : timestamp(),
      [this.#subject.removalField]: "Required",
    };
    // A retry keeps showing why the last attempt failed.
    const shown = isRetry ? storedCondition(this.#resource, "Ready") : undefined;
    await this.report(intent, shown ?? this.#notReady(REASONS[operation].running, "The broker is being asked."), false);
    const query = { accepts_incomplete: this.#subject.acceptsIncomplete ? "true" : undefined };
    const reply = await client.send({ method: isUpdate ? "PATCH" : "PUT", path: pathOf(atBroker), query, body });
    const verdict = verdictOf(reply);
    if (verdict === "done") return this.#subject.onSuccess(reply.body).then(() => AT_ONCE);
    if (verdict === "polls") return this.#beginPolling(reply);
    if (verdict === "unsure" && !isUpdate) return this.#beginMitigation(reply.summary, this.#hasRunOut());
    const mayExist = mayHaveExisted || reply.status === 200;
    const untouched = mayExist ? {} : { [this.#subject.removalField]: "NotRequired", currentOperation: undefined };
    if (verdict === "refused" || this.#hasRunOut()) return this.#fail(untouched, reply.summary, !isUpdate && mayExist);
    await this.report(
      untouched,
      this.#notReady(REASONS[operation].failed, `${reply.summary}. It will be asked again.`),
    );
    return this.#pause(PAUSE_MS.longestRetry, reply);
  }

  /** A step towards the broker's word that the thing is gone. Undefined once it has given that. It never gives up. */
  async remove(): Promise<Again | undefined> {
    const { removal, removalField } = this.#subject;
    if (!this.mayExist) return undefined;
    const isPolling = this.status.currentOperation === removal && this.status.asyncOpInProgress;
    if (this.status.currentOperation !== removal) {
      const since = this.status.orphanMitigationInProgress ? {} : { operationStartTime: timestamp() };
      await writeStatus(this.#context.cluster, this.#resource, () => ({
        ...IDLE,
        ...since,
        currentOperation: removal,
      }));
    }
    const reply = await (isPolling
      ? this.#poll()
      : this.#call("DELETE", "", { accepts_incomplete: this.#subject.acceptsIncomplete ? "true" : undefined }));
    const state = isPolling && reply.status === 200 ? stringAt(reply.body, "state") : undefined;
    if (reply.status === 410 || (isPolling ? state === "succeeded" : reply.status === 200)) {
      await writeStatus(this.#context.cluster, this.#resource, () => ({ ...IDLE, [removalField]: "Succeeded" }));
      return undefined;
    }
    if (!isPolling && reply.status === 202) return this.#beginPolling(reply);
    if (state === "in progress") return this.#showProgress(reply);
    return this.#showRemovalProblem(reply, state === "failed");
  }

  async #showRemovalProblem(reply: Reply, hasFailed: boolean): Promise<Again> {
    const { removal } = this.#subject;
    // Some brokers forget an operation with its instance, and only another DELETE tells.
    const goesOn =
      this.status.asyncOpInProgress && !hasFailed && ![400, 404].includes(reply.status) && !this.#hasPolledEnough();
    const why = hasFailed ? `The broker failed: ${this.#descriptionIn(reply)}` : reply.summary;
    await this.report(
      goesOn ? {} : { ...IDLE, currentOperation: removal },
      this.#notReady(REASONS[removal].failed, `${why.replace(/\.$/, "")}. It will be asked again.`),
    );
    return this.#pause(PAUSE_MS.longestRetry, reply);
  }

  #notReady(reason: string, message: string): Omit<NewCondition, "type"> {
    return { status: "False", reason, message };
  }

  #reasons(): { running: string; failed: string } {
    return REASONS[this.status.currentOperation ?? (this.#subject.removal === "Unbind" ? "Bind" : "Provision")];
  }

  #ageMs(field = "operationStartTime"): number {
    return Date.now() - Date.parse(stringAt(this.status, field) ?? "") || 0;
  }

  #hasRunOut(): boolean {
    return this.#ageMs() > RETRY_FOR_MS;
  }

  #hasPolledEnough(): boolean {
    return this.#ageMs("pollingSince") > (this.#subject.longestPollMs ?? RETRY_FOR_MS);
  }

  /** It grows with the operation's age, which needs no counter that a restart would lose. */
  #pause(longestMs: number, reply?: Reply): Again {
    const asked = Math.min(reply?.retryAfterMs ?? 0, PAUSE_MS.longestRetry);
    return { againInMs: Math.max(PAUSE_MS.shortest, asked, Math.min(this.#ageMs() / 10, longestMs)) };
  }

  #descriptionIn({ body }: Reply): string {
    return stringAt(body, "description") || "it gives no description";
  }

  #call(method: Request["method"], suffix: string, query: Request["query"]): Promise<Reply> {
    const where = this.status.atBroker;
    if (!where)
      throw new RetryableError("ReferencesNonexistentBroker", "The status does not say which broker holds it.");
    return this.send({
      method,
      path: pathOf(where) + suffix,
      query: { service_id: where.serviceID, plan_id: where.planID, ...query },
    });
  }

  #poll(): Promise<Reply> {
    return this.#call("GET", "/last_operation", { operation: this.status.lastOperation });
  }

  async #beginPolling(reply: Reply): Promise<Again> {
    const dashboardURL = stringAt(reply.body, "dashboard_url") ?? this.status.dashboardURL;
    const polling = {
      asyncOpInProgress: true,
      lastOperation: stringAt(reply.body, "operation"),
      pollingSince: timestamp(),
    };
    await this.report(
      { ...polling, dashboardURL },
      this.#notReady(this.#reasons().running, "The broker has accepted the request."),
    );
    return { againInMs: PAUSE_MS.shortest };
  }

  async #showProgress(reply: Reply): Promise<Again> {
    await this.report(
      {},
      this.#notReady(this.#reasons().running, stringAt(reply.body, "description") || "The broker is at work."),
    );
    return this.#pause(PAUSE_MS.longestPoll, reply);
  }

  async #pollMaking(): Promise<Again> {
    const reply = await this.#poll();
    const state = reply.status === 200 ? stringAt(reply.body, "state") : undefined;
    const mitigates = this.status.currentOperation !== "Update";
    if (state === "succeeded") return this.#subject.onSuccess(undefined).then(() => AT_ONCE);
    if (state === "failed") return this.#fail({}, `The broker failed: ${this.#descriptionIn(reply)}`, mitigates);
    if (this.#hasPolledEnough())
      return this.#fail({}, "The broker has not finished within the longest time for polling.", mitigates);
    if (state === "in progress") return this.#showProgress(reply);
    await this.report({}, this.#notReady("ErrorPollingLastOperation", `${reply.summary}. Polling goes on.`));
    return this.#pause(PAUSE_MS.longestPoll, reply);
  }

  /** For good: only a change of the spec brings another attempt. */
  async #fail(fields: Status, message: string, mitigates: boolean): Promise<Again> {
    const ready = this.#notReady(this.#reasons().failed, message);
    const ended = {
      ...IDLE,
      reconciledGeneration: this.status.observedGeneration,
      orphanMitigationInProgress: mitigates,
    };
    await this.report({ ...fields, ...ended, ...(!mitigates && { operationStartTime: undefined }) }, ready, true);
    return AT_ONCE;
  }

  async #beginMitigation(why: string, isFinal: boolean): Promise<Again> {
    if (isFinal) return this.#fail({}, why, true);
    const message = `${why.replace(/\.$/, "")}. What it may have made is being deleted.`;
    await this.report(
      { ...IDLE, orphanMitigationInProgress: true, mitigationCause: this.#subject.scrub(why) },
      this.#notReady("StartingOrphanMitigation", message),
    );
    return AT_ONCE;
  }

  async #mitigate(): Promise<Again> {
    const again = await this.remove();
    if (again) return again;
    const failure = storedCondition(this.#resource, "Failed");
    const cause = stringAt(this.status, "mitigationCause")?.replace(/\.$/, "");
    const ready = failure
      ? this.#notReady(failure.reason, failure.message ?? "")
      : this.#notReady("OrphanMitigationSuccessful", `${cause}. Nothing is left of it, and it will be asked again.`);
    await this.report(
      { orphanMitigationInProgress: false, mitigationCause: undefined, [this.#subject.removalField]: "NotRequired" },
      ready,
    );
    return this.#pause(PAUSE_MS.longestRetry);
  }
}
