import { randomBytes } from "node:crypto";
import { digestOf } from "../../../core/primitives/digest.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";

// These types are a stored format: see docs/guide/broker.md. A change needs a new format number, and a migration.

export type Action = "provision" | "update" | "deprovision" | "bind" | "unbind";

export interface Operation {
  /** `ACTION-RANDOM`, so that a poll for a record that has gone still tells what it asks about. */
  id: string;
  action: Action;
  state: "in progress" | "succeeded" | "failed";
  description: string;
  startedAt: string;
  /** Who asked, if the platform said. */
  user?: string;
  /** After a failed update or deprovision. */
  usable?: boolean;
  repeatable?: boolean;
}

/** What is needed to run a playbook bundle. Each instance keeps a copy, so that it outlives its service's folder. */
export interface Playbook {
  name: string;
  image: string;
  /** The ClusterRole that an action pod holds in its own namespace and the instance's. */
  role: string;
  /** False gives every binding the instance's credentials, with no pod. */
  launchOnBind: boolean;
}

export interface PodResult {
  outcome: "succeeded" | "unsupported" | "failed";
  message?: string;
  credentials?: JsonObject;
  dashboardUrl?: string;
  state?: Record<string, string>;
}

/** An action pod's release. It is on record before it is made, and its result before it is removed. */
export interface PodRun {
  operation: string;
  release: ReleaseId;
  result?: PodResult;
}

interface Operated {
  instanceId: string;
  serviceId: string;
  operation: Operation;
  /** Finished operations, for late polls. Newest last. */
  earlier: Operation[];
  /** Generated when the record is made. */
  secrets: Record<string, string>;
  pod?: PodRun;
}

/** What an update can change. */
export interface Attributes {
  planId: string;
  planName: string;
  /** As the caller gave them. */
  parameters: JsonObject;
  /** With the defaults of that day, which a later catalog must not change under a running instance. */
  settings: JsonObject;
  context: JsonObject;
  maintenanceVersion?: string;
}

export interface InstanceRecord extends Operated {
  kind: "instance";
  organization: string;
  space: string;
  /** Its name is random, so it also tells this instance from an earlier one with the same ID. */
  release: ReleaseId;
  attributes: Attributes;
  /** Those of an update that is under way. */
  wanted?: Attributes;
  /** False until a provision succeeds, and from the start of a deprovision. */
  isUsable: boolean;
  /** Read from the cluster after each rollout, or returned by an action pod. */
  outputs: JsonObject;
  dashboardUrl?: string;
  playbook?: Playbook;
  playbookState?: Record<string, string>;
}

/** What makes two bind requests the same. */
export interface BindRequest {
  planId?: string;
  parameters: JsonObject;
  resource: JsonObject;
  predecessor?: string;
}

export interface BindingRecord extends Operated {
  kind: "binding";
  bindingId: string;
  instanceRelease: ReleaseId;
  /** Names its releases and their objects. */
  name: string;
  request: BindRequest;
  /** The request's, or after a rotation the predecessor's. */
  parameters: JsonObject;
  resource: JsonObject;
  settings: JsonObject;
  /**
   * `claimed`: stored, but the instance has not been looked at since, so nobody may rely on it yet. `confirmed`: no
   * deprovision can miss it. `touched`: its bind action may have run, so the unbind action has to.
   */
  stage: "claimed" | "confirmed" | "touched";
  /** Credentials, endpoints and the like, as the API gives them. */
  response: JsonObject;
  /** Its unbind objects as they were at the bind, for when its service has left the catalog. Since format 2. */
  unbind?: Pick<Manifest, "object" | "origin">[];
  expiry?: { expires_at: string; renew_before: string };
}

export type BrokerRecord = InstanceRecord | BindingRecord;

const OPERATIONS_KEPT = 10;
/** 160 bits, which with the prefix fit a label's value. */
const KEY_LENGTH = 40;

/** IDs are opaque, so names are digests. */
export function instanceName(instanceId: string): string {
  return `instance-${digestOf(instanceId).slice(0, KEY_LENGTH)}`;
}

export function bindingName(instanceId: string, bindingId: string): string {
  return `binding-${digestOf([instanceId, bindingId]).slice(0, KEY_LENGTH)}`;
}

export function recordName(record: BrokerRecord): string {
  return record.kind === "instance"
    ? instanceName(record.instanceId)
    : bindingName(record.instanceId, record.bindingId);
}

/** A DNS label that starts with a letter, and leaves room for the suffixes that manifests add. */
export function randomName(stem: string, longestStem = 20): string {
  const cleaned = stem
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .replace(/^[^a-z]+/, "");
  return `${cleaned.slice(0, longestStem).replace(/-$/, "") || "service"}-${randomBytes(6).toString("hex")}`;
}

export function newOperation(action: Action, user?: string): Operation {
  const id = `${action}-${randomBytes(8).toString("hex")}`;
  return { id, action, state: "in progress", description: "Accepted.", startedAt: new Date().toISOString(), user };
}

export function isRemoval(operationId: string): boolean {
  return /^(?:deprovision|unbind)-[\da-f]{16}$/.test(operationId);
}

export function isRunning({ operation }: BrokerRecord, ...actions: Action[]): boolean {
  return operation.state === "in progress" && (actions.length === 0 || actions.includes(operation.action));
}

/** The record with a new operation. One that is still running ends as failed. */
export function withOperation<R extends BrokerRecord>(record: R, operation: Operation): R {
  const last: Operation = isRunning(record)
    ? { ...record.operation, state: "failed", description: `Stopped by a request to ${operation.action}.` }
    : record.operation;
  return { ...record, operation, earlier: [...record.earlier, last].slice(-OPERATIONS_KEPT) };
}

export function beingDeprovisioned(instance: InstanceRecord, user?: string): InstanceRecord {
  return { ...withOperation(instance, newOperation("deprovision", user)), isUsable: false, wanted: undefined };
}

export function isBound({ stage, operation }: BindingRecord): boolean {
  return stage !== "claimed" && operation.action === "bind" && operation.state === "succeeded";
}

export function isOf(binding: BindingRecord, instance: InstanceRecord | undefined): instance is InstanceRecord {
  return instance?.release.name === binding.instanceRelease.name;
}

export function bindingRelease({ name, instanceRelease }: BindingRecord, action: "bind" | "unbind"): ReleaseId {
  return { name: `${name}-${action}`, namespace: instanceRelease.namespace };
}

/** Every release that a record answers for. */
export function releasesOf(record: BrokerRecord): ReleaseId[] {
  const own =
    record.kind === "instance" ? [record.release] : [bindingRelease(record, "bind"), bindingRelease(record, "unbind")];
  return record.pod ? [...own, record.pod.release] : own;
}

/** What logs call a record. */
export function identityOf(record: BrokerRecord): JsonObject {
  return { instance: record.instanceId, binding: record.kind === "binding" ? record.bindingId : undefined };
}
