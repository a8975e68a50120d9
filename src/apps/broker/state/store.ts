import { SECRET } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { PawlError, parseJson, stringifyJson } from "../../../core/primitives/index.js";
import { isJsonObject, objectAt, stringAt } from "../../../core/primitives/json.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import {
  type BindingRecord,
  type BrokerRecord,
  bindingName,
  type InstanceRecord,
  instanceName,
  isRunning,
  recordName,
} from "./records.js";

/** The newest of each kind. Format 2 only adds a binding's `unbind`, so one of format 1 is read as it is. */
const FORMATS = { instance: 1, binding: 2 };
const SECRET_TYPE = "pawl.dev/broker-record";

export const KIND_LABEL = "pawl.dev/broker-kind";
/** The name of the instance's record, on that and on each of its bindings'. */
export const INSTANCE_LABEL = "pawl.dev/broker-instance";
/** The ID of the operation, while there is work for a replica to do. */
export const OPERATION_LABEL = "pawl.dev/broker-operation";

/** A record as it was read. A write that is based on it fails if another write came between. */
export interface Stored<R extends BrokerRecord = BrokerRecord> {
  record: R;
  secret: KubeObject;
}

/** Since the record was read, another write may have `changed` it, or another removal left it `absent`. */
export type Removal = "removed" | "absent" | "changed";

export class UnreadableRecordError extends PawlError {
  override readonly name = "UnreadableRecordError";
}

export function hasWork(record: BrokerRecord): boolean {
  return isRunning(record) && (record.kind === "instance" || record.stage !== "claimed");
}

/** The oldest that can hold it, which the old replicas of a rolling update can still read. */
function formatOf(record: BrokerRecord): number {
  return record.kind === "binding" && record.unbind ? FORMATS.binding : 1;
}

function parsed(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

export function storedIn(secret: KubeObject): Stored {
  const text = (key: string): string => Buffer.from(stringAt(secret, "data", key) ?? "", "base64").toString();
  const where = `the record secret/${secret.metadata.name} in ${secret.metadata.namespace}`;
  const [format, record] = [Number(text("format")), parsed(text("record"))];
  if (format > FORMATS[stringAt(record, "kind") === "binding" ? "binding" : "instance"])
    throw new UnreadableRecordError(`${where} has format ${format}; it needs a newer pawl`);
  const isWhole =
    isJsonObject(record) &&
    stringAt(record, "operation", "id") &&
    objectAt(record, record.kind === "instance" ? "release" : "instanceRelease");
  if (!Number.isInteger(format) || format < 1 || !isWhole)
    throw new UnreadableRecordError(
      `${where} is damaged; restore it, or delete it and let the sweep find its releases`,
    );
  return { record: record as unknown as BrokerRecord, secret };
}

/** The broker's state: one Secret for each instance and each binding. Every write is a compare-and-swap. */
export class Store {
  readonly cluster: Cluster;
  readonly namespace: string;

  constructor(cluster: Cluster, namespace: string) {
    this.cluster = cluster;
    this.namespace = namespace;
  }

  async read<R extends BrokerRecord = BrokerRecord>(name: string): Promise<Stored<R> | undefined> {
    const secret = await this.cluster.get({ ...SECRET, namespace: this.namespace, name });
    return secret && (storedIn(secret) as Stored<R>);
  }

  instance(instanceId: string): Promise<Stored<InstanceRecord> | undefined> {
    return this.read(instanceName(instanceId));
  }

  binding(instanceId: string, bindingId: string): Promise<Stored<BindingRecord> | undefined> {
    return this.read(bindingName(instanceId, bindingId));
  }

  secrets(labelSelector: string): AsyncIterable<KubeObject> {
    return this.cluster.list({ ...SECRET, namespace: this.namespace }, { labelSelector });
  }

  async bindingsOf(instanceId: string): Promise<Stored<BindingRecord>[]> {
    const found: Stored[] = [];
    for await (const secret of this.secrets(`${KIND_LABEL}=binding,${INSTANCE_LABEL}=${instanceName(instanceId)}`))
      found.push(storedIn(secret));
    return found as Stored<BindingRecord>[];
  }

  /** Creates the record, or replaces `basis`. Undefined if that is out of date, perhaps through this very write. */
  async write<R extends BrokerRecord>(record: R, basis: Stored<R> | undefined): Promise<Stored<R> | undefined> {
    const { [OPERATION_LABEL]: _, ...others } = basis?.secret.metadata.labels ?? {};
    const labels = {
      ...others,
      [KIND_LABEL]: record.kind,
      [INSTANCE_LABEL]: instanceName(record.instanceId),
      ...(hasWork(record) && { [OPERATION_LABEL]: record.operation.id }),
    };
    const encoded = (text: string): string => Buffer.from(text).toString("base64");
    const secret = {
      ...SECRET,
      metadata: { ...basis?.secret.metadata, namespace: this.namespace, name: recordName(record), labels },
      type: SECRET_TYPE,
      data: { format: encoded(String(formatOf(record))), record: encoded(stringifyJson(record)) },
    };
    try {
      return { record, secret: await (basis ? this.cluster.replace(secret) : this.cluster.create(secret)) };
    } catch (error) {
      if (hasStatus(error, 409) || (basis && hasStatus(error, 404))) return undefined;
      throw error;
    }
  }

  async remove({ secret }: Stored): Promise<Removal> {
    const { uid, resourceVersion } = secret.metadata;
    try {
      const outcome = await this.cluster.delete(refOf(secret), { preconditions: { uid, resourceVersion } });
      return outcome === "absent" ? "absent" : "removed";
    } catch (error) {
      if (hasStatus(error, 409)) return "changed";
      throw error;
    }
  }
}
