import { ApiCatalog, type ApiResource } from "../k8s/api-catalog.js";
import type { KubeObject, Ref, TypeRef } from "../k8s/object.js";
import type { Grant, ServiceAccountRef } from "../k8s/rbac.js";
import { PawlError } from "../primitives/index.js";
import type { JsonObject } from "../primitives/json.js";
import type { ReleaseStatus } from "./events.js";
import type { ReleaseId } from "./release.js";

/** A read that got no answer. What it asked about may or may not exist. */
export class ReadError {
  readonly why: string;
  /** The server's error, if it sent one. */
  readonly cause: (Error & { status?: number }) | undefined;

  constructor(why: string, cause?: Error) {
    this.why = why;
    this.cause = cause;
  }
}

/** For a caller that cannot go on without the answer. */
export function required<T>(answer: T | ReadError): T {
  if (answer instanceof ReadError) throw answer.cause ?? new PawlError(answer.why);
  return answer;
}

/** For a caller that can do without what it may not read. Any other error is thrown. */
export function ifAllowed<T>(answer: T | ReadError): T | undefined {
  return answer instanceof ReadError && answer.cause?.status === 403 ? undefined : required(answer);
}

/** It only spares a server work, and a dump ignores it. */
export interface LookupOptions {
  metadataOnly?: boolean;
}

export interface ListQuery extends LookupOptions {
  /** A LabelSelector. */
  labels?: JsonObject;
  /** A dump ignores it. */
  fieldSelector?: string;
  /** For a long list. It is applied as the pages come, and the list is neither held whole nor remembered. */
  keep?: (object: KubeObject) => boolean;
}

/** The caller's PolicyRules. They are not `complete` where an authorizer besides RBAC may allow more. */
export interface CallerRules {
  rules: JsonObject[];
  complete: boolean;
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

/** A cluster, live or dumped, to be read only. Nothing is fetched until someone asks, and nothing twice. */
export interface ClusterReader {
  isLive: boolean;
  /** Absent for a dump. */
  apis?: ApiCatalog;
  /** What another program needs to reach the cluster as the same user. */
  access?: { kubeconfig?: string; context?: string; as?: string; asGroups?: readonly string[] };
  /** By the cluster's clock, in milliseconds. */
  now(): Promise<number>;
  /** The kinds whose objects can be listed and deleted, each once. */
  kinds(): Omit<ApiResource, "verbs">[];
  /** Undefined if it is known to be absent, or its kind is not served. */
  get(ref: Ref, options?: LookupOptions): Promise<KubeObject | undefined | ReadError>;
  /** The metadata of those that exist and may be read, in few requests. */
  findAll(refs: readonly Ref[]): Promise<KubeObject[]>;
  /** Of every namespace unless one is given. Empty if the kind is not served. */
  list(collection: TypeRef & { namespace?: string }, query?: ListQuery): Promise<KubeObject[] | ReadError>;
  log(ref: LogRef): Promise<LogText | ReadError>;
  /** Without a namespace, the rules that hold cluster-wide. */
  callerRules(namespace?: string): Promise<CallerRules | ReadError>;
  callerMay(grant: Grant): Promise<boolean | ReadError>;
  accountMay(account: ServiceAccountRef, grant: Grant): Promise<boolean | ReadError>;
  /** The server's words if it refuses to create the object in a dry run. */
  objectionTo(object: KubeObject): Promise<string | undefined>;
  /** These three read pawl's own ledgers. */
  releases(namespace: string | undefined): Promise<ReleaseId[] | ReadError>;
  release(id: ReleaseId): Promise<ReleaseStatus | undefined | ReadError>;
  ledgerDamage(id: ReleaseId): Promise<string | undefined | ReadError>;
}
