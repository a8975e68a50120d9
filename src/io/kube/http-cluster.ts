import type { ApiCatalog } from "../../core/k8s/api-catalog.js";
import { FIELD_MANAGER, type KubeObject, type Ref, refOf } from "../../core/k8s/object.js";
import { isJsonObject, type JsonObject, numberAt, stringAt, stringsAt } from "../../core/primitives/json.js";
import { linkSignals, unlessAborted } from "../http/abort.js";
import { ApiClient, type Call } from "./api-client.js";
import { hasStatus } from "./api-error.js";
import type {
  ApiRequest,
  ApiResponse,
  ApplyOptions,
  CallOptions,
  Cluster,
  Collection,
  ConnectOptions,
  DeleteOptions,
  ListOptions,
  Patch,
  ReadOptions,
  WatchEvent,
  WriteOptions,
} from "./cluster.js";
import { CollectionReader, metadataAccept, typed } from "./collection-reader.js";
import { collectionPath, isAddressable, objectPath, type Route } from "./paths.js";
import { Router } from "./router.js";
import type { Settings } from "./settings.js";
import { watchCollection } from "./watch.js";
import { APPLY_PATCH, JSON_PATCH } from "./wire.js";

const PATCH_TYPES: Record<Patch["type"], string> = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: JSON_PATCH,
};

type ObjectCall = Omit<Call, "path">;

function writeCall(method: Call["method"], body: unknown, options: ApplyOptions): ObjectCall {
  const { fieldManager = FIELD_MANAGER, fieldValidation, dryRun, signal, onWarning } = options;
  const query = { fieldManager, fieldValidation, dryRun: dryRun ? "All" : undefined };
  return { method, body, query, signal, onWarning };
}

/** Some kinds answer a delete with the object, even though it is gone. */
function lingers(answer: unknown): boolean {
  if (stringAt(answer, "metadata", "deletionTimestamp") === undefined) return false;
  const finalizers = [...stringsAt(answer, "metadata", "finalizers"), ...stringsAt(answer, "spec", "finalizers")];
  return finalizers.length > 0 || numberAt(answer, "metadata", "deletionGracePeriodSeconds") !== 0;
}

export class HttpCluster implements Cluster {
  readonly server: string;
  readonly namespace: string;
  readonly access: Cluster["access"];
  readonly #client: ApiClient;
  readonly #router: Router;

  constructor(settings: Settings, options: ConnectOptions = {}) {
    this.#client = new ApiClient(settings, options);
    this.#router = new Router(this.#client);
    this.server = this.#client.server;
    this.namespace = settings.namespace;
    this.access = {
      kubeconfig: options.kubeconfig,
      context: options.context,
      as: options.as,
      asGroups: options.asGroups,
    };
  }

  request(request: ApiRequest): Promise<ApiResponse> {
    return this.#client.request(request);
  }

  async version({ signal }: CallOptions = {}): Promise<string> {
    const { body } = await this.request({ method: "GET", path: "/version", signal }).catch((error: unknown) => {
      throw hasStatus(error, 404) ? this.#client.notAnApiServer() : error;
    });
    // Providers add a suffix such as `-eks-1`, which would compare as a pre-release.
    const version = /\d+\.\d+\.\d+/.exec(stringAt(body, "gitVersion") ?? "")?.[0];
    if (!version) throw this.#client.notAnApiServer();
    return version;
  }

  async discover({ signal, refresh }: CallOptions & { refresh?: boolean } = {}): Promise<ApiCatalog> {
    signal?.throwIfAborted();
    return unlessAborted(refresh ? this.#router.fresh() : this.#router.cached(), signal);
  }

  async get(ref: Ref, { signal, metadataOnly }: ReadOptions = {}): Promise<KubeObject | undefined> {
    if (!isAddressable(ref.name) || (ref.namespace && !isAddressable(ref.namespace))) return undefined;
    const accept = metadataOnly ? metadataAccept("PartialObjectMetadata") : undefined;
    try {
      return typed(ref, this.#objectIn(await this.#call(ref, { method: "GET", accept, signal })), metadataOnly);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  list(collection: Collection, options: ListOptions = {}): AsyncIterable<KubeObject> {
    return new CollectionReader(this.#client, this.#router, collection, options).objects();
  }

  async *watch(collection: Collection, options: ListOptions = {}): AsyncIterable<WatchEvent> {
    const { signal, unlink } = linkSignals(options.signal, this.#client.closed);
    try {
      yield* watchCollection(
        new CollectionReader(this.#client, this.#router, collection, { ...options, signal }),
        signal,
      );
    } finally {
      unlink();
    }
  }

  async apply(object: KubeObject, options: ApplyOptions = {}): Promise<{ object: KubeObject; created: boolean }> {
    const call = writeCall("PATCH", object, options);
    const query = { ...call.query, force: options.force ? "true" : undefined };
    const response = await this.#call(refOf(object), { ...call, query, contentType: APPLY_PATCH }, options.subresource);
    return { object: this.#objectIn(response), created: response.status === 201 };
  }

  async create(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    const { name, namespace } = object.metadata;
    const pathOn = (route: Route): string =>
      options.subresource
        ? objectPath(route, namespace || this.namespace, name, options.subresource)
        : collectionPath(route, namespace || this.namespace);
    const response = await this.#router.withRoute(object, options.signal, (route) =>
      this.#client.request({ ...writeCall("POST", object, options), path: pathOn(route) }),
    );
    return this.#objectIn(response);
  }

  async replace(object: KubeObject, options: WriteOptions = {}): Promise<KubeObject> {
    return this.#objectIn(await this.#call(refOf(object), writeCall("PUT", object, options), options.subresource));
  }

  async patch(ref: Ref, patch: Patch, options: WriteOptions = {}): Promise<KubeObject> {
    const call = { ...writeCall("PATCH", patch.body, options), contentType: PATCH_TYPES[patch.type] };
    return this.#objectIn(await this.#call(ref, call, options.subresource));
  }

  async delete(ref: Ref, options: DeleteOptions = {}): Promise<"gone" | "pending" | "absent"> {
    const { preconditions, propagation: propagationPolicy = "Background", gracePeriodSeconds, signal } = options;
    // With a body, the server reads no option from the query.
    const dryRun = options.dryRun ? ["All"] : undefined;
    const body: JsonObject = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun };
    try {
      const response = await this.#call(ref, { method: "DELETE", body, query: { dryRun: dryRun?.[0] }, signal });
      return lingers(this.#objectIn(response)) ? "pending" : "gone";
    } catch (error) {
      if (hasStatus(error, 404)) return "absent";
      throw error;
    }
  }

  close(): void {
    this.#client.close();
  }

  #call(ref: Ref, call: ObjectCall, subresource?: string): Promise<ApiResponse> {
    return this.#router.withRoute(ref, call.signal, (route) =>
      this.#client.request({
        ...call,
        path: objectPath(route, ref.namespace || this.namespace, ref.name, subresource),
      }),
    );
  }

  #objectIn({ body }: ApiResponse): KubeObject {
    if (!isJsonObject(body) || typeof body.kind !== "string") throw this.#client.notAnApiServer();
    return body as KubeObject;
  }
}
