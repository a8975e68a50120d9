import type { ApiResource } from "../k8s/api-catalog.js";
import type { KubeObject, Ref, TypeRef } from "../k8s/object.js";
import type { Grant, ServiceAccountRef } from "../k8s/rbac.js";
import type { JsonObject } from "../primitives/json.js";
import type { ReleaseStatus } from "./events.js";
import type { ReleaseId } from "./release.js";
import type { Unanswered } from "./surroundings.js";

export interface ViewQuery {
  /** Every namespace unless given. */
  namespace?: string;
  /** A LabelSelector. */
  labels?: JsonObject;
  /** Applied as the pages come, so that a long list is never held whole. */
  keep?: (object: KubeObject) => boolean;
  /** These two only spare a server work. A view may ignore them. */
  metadataOnly?: boolean;
  fieldSelector?: string;
}

export interface LogText {
  text: string;
  /** Where it stands, if in a file. */
  file?: string;
  /** The number of its first line there. 1 unless given. */
  firstLine?: number;
}

/** One run of one container. */
export interface LogRef {
  namespace: string;
  pod: string;
  container: string;
  previous: boolean;
}

/** What a dump holds. Logs are read when they are asked for, since they are most of its size. */
export interface Dump {
  objects: KubeObject[];
  /** Kinds of which it holds a list, even an empty one. */
  listed: TypeRef[];
  /** `of` is absent for a log that names no pod. */
  logs: { of?: LogRef; file: string; read(): Promise<LogText> }[];
  /** When it was taken, as far as can be told, in milliseconds. */
  takenAt: number;
}

/** A cluster, live or dumped, to be read only. */
export interface ClusterView {
  isLive: boolean;
  /** By the cluster's clock, in milliseconds. */
  now: number;
  /** The kinds whose objects can be listed and deleted, each once. */
  kinds(): Promise<Omit<ApiResource, "verbs">[] | Unanswered>;
  /** Empty if the kind is not served. */
  list(type: TypeRef, query: ViewQuery): Promise<KubeObject[] | Unanswered>;
  /** Undefined if it is known to be absent. */
  get(ref: Ref): Promise<KubeObject | undefined | Unanswered>;
  log(ref: LogRef): Promise<LogText | Unanswered>;
  accountMay(account: ServiceAccountRef, grant: Grant): Promise<boolean | Unanswered>;
  release(id: ReleaseId): Promise<ReleaseStatus | undefined | Unanswered>;
  /** What is wrong with a release's ledger. A dump may have left Secrets out, and so cannot tell. */
  ledgerDamage?(id: ReleaseId): Promise<string | undefined | Unanswered>;
  releases(namespace: string | undefined): Promise<ReleaseId[] | Unanswered>;
}
