import type { ApiCatalog } from "../../core/k8s/api-catalog.js";
import type { KubeObject, Ref, TypeRef } from "../../core/k8s/object.js";
import type { JsonObject } from "../../core/primitives/json.js";

export interface CallOptions {
  /** An abort rejects the call with the signal's reason. */
  signal?: AbortSignal;
}

export interface ApiRequest extends CallOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** False sends it once, whatever comes back. */
  retry?: boolean;
  /** How long one attempt may receive nothing, instead of the connection's limit. */
  timeoutMs?: number;
}

export interface ApiResponse {
  status: number;
  /** Parsed when it is JSON, and text otherwise. */
  body: unknown;
  /** The `Date` header, in milliseconds: the server's clock, to the second. */
  serverTime: number | undefined;
}

/** A kind in one namespace, or in all. */
export interface Collection extends TypeRef {
  namespace?: string;
}

export interface ReadOptions extends CallOptions {
  /** Objects keep their true `apiVersion` and `kind`, and hold nothing else but `metadata`. */
  metadataOnly?: boolean;
}

export interface ListOptions extends ReadOptions {
  labelSelector?: string;
  fieldSelector?: string;
  pageSize?: number;
  /** Takes a list from the server's cache, which spares etcd and may lag a moment. */
  fromCache?: boolean;
  /** Takes a list's server warnings, instead of the connection's listener. */
  onWarning?: (warning: string) => void;
}

export interface WriteOptions extends CallOptions {
  dryRun?: boolean;
  /** `pawl` unless given. */
  fieldManager?: string;
  fieldValidation?: "Ignore" | "Warn" | "Strict";
  subresource?: string;
  /** Takes this call's server warnings, instead of the connection's listener. */
  onWarning?: (warning: string) => void;
}

export interface ApplyOptions extends WriteOptions {
  force?: boolean;
}

export interface DeleteOptions extends CallOptions {
  preconditions?: { uid?: string; resourceVersion?: string };
  /** `Background` unless given. */
  propagation?: "Background" | "Foreground" | "Orphan";
  gracePeriodSeconds?: number;
  dryRun?: boolean;
}

export type Patch = { type: "merge" | "strategic"; body: JsonObject } | { type: "json"; body: JsonObject[] };

/** `listed` holds the whole collection. It comes first, and again whenever the watch had to start afresh. */
export type WatchEvent =
  | { type: "listed"; objects: KubeObject[]; resourceVersion: string }
  | { type: "changed" | "deleted"; object: KubeObject };

/**
 * A connection to one API server. Objects pass through as plain JSON.
 *
 * A call retries what is safe to retry, and then rejects with an `ApiError` for the server's refusal, a
 * `ClusterAccessError` if the server is unreachable or refuses the credentials, or an `UnknownKindError` if a fresh
 * discovery does not list the kind.
 */
export interface Cluster {
  readonly server: string;
  /** The namespace of the kubeconfig's context or of the pod, else `default`. */
  readonly namespace: string;
  /** What another program, such as helm, needs to reach it as the same user. */
  readonly access: Pick<ConnectOptions, "kubeconfig" | "context" | "as" | "asGroups">;
  /** If this connection ends with a Lease: the one beneath it, for giving up a lock and for work under a new one. */
  readonly unfenced?: Cluster;

  request(request: ApiRequest): Promise<ApiResponse>;
  /** Such as `1.34.3`. */
  version(options?: CallOptions): Promise<string>;
  /** Cached unless `refresh` is set. Callers at the same time share one discovery. */
  discover(options?: CallOptions & { refresh?: boolean }): Promise<ApiCatalog>;

  /** Undefined if it is absent. */
  get(ref: Ref, options?: ReadOptions): Promise<KubeObject | undefined>;
  /** Fetches a page at a time. Every item has its `apiVersion` and `kind`. */
  list(collection: Collection, options?: ListOptions): AsyncIterable<KubeObject>;
  /** Lists and then follows, through resets and expiry, until the signal aborts (it then ends) or the loop is left. */
  watch(collection: Collection, options?: ListOptions): AsyncIterable<WatchEvent>;

  /** Server-side apply. A `metadata.resourceVersion` in the object is a precondition. */
  apply(object: KubeObject, options?: ApplyOptions): Promise<{ object: KubeObject; created: boolean }>;
  create(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  replace(object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
  patch(ref: Ref, patch: Patch, options?: WriteOptions): Promise<KubeObject>;
  /**
   * `pending` means that finalizers or a grace period hold the object. `absent` means that it had gone already: through
   * another caller, or through this one in a try whose answer was lost.
   */
  delete(ref: Ref, options?: DeleteOptions): Promise<"gone" | "pending" | "absent">;

  /** Ends idle connections and open watches, so that the process can exit. */
  close(): void;
}

export interface ConnectOptions {
  /** One file, used instead of `KUBECONFIG` and `~/.kube/config`. */
  kubeconfig?: string;
  context?: string;
  as?: string;
  asGroups?: readonly string[];
  /** Requests in flight at once, not counting watches. 16 unless given. */
  concurrency?: number;
  /** Receives each distinct warning of the server once. */
  onWarning?: (warning: string) => void;
  /** `process.env` unless given. */
  env?: Readonly<Record<string, string | undefined>>;
  timing?: Partial<Timing>;
}

export interface Timing {
  /** For a connection, with its proxy tunnel and TLS handshake. */
  connectMs: number;
  /** How long one attempt may receive nothing. */
  requestMs: number;
  /** How long a failing call is retried, once the server has answered anything. */
  retryMs: number;
  /** How long one watch request lasts. A watch that is silent for half as long again is taken for dead. */
  watchMs: number;
}
