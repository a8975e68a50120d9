import { setImmediate as nextTurn } from "node:timers/promises";
import type { ApiCatalog } from "../../core/k8s/api-catalog.js";
import type { TypeRef } from "../../core/k8s/object.js";
import { unlessAborted } from "../http/abort.js";
import type { ApiClient } from "./api-client.js";
import { ApiError, hasStatus, UnknownKindError } from "./api-error.js";
import { fetchCatalog, fetchGroupVersion } from "./discovery.js";
import { knownRoute } from "./known-routes.js";
import type { Route } from "./paths.js";

/** Keeps the discovery, and finds where a kind is served. */
export class Router {
  readonly #client: ApiClient;
  #catalog: ApiCatalog | undefined;
  #running: Promise<ApiCatalog> | undefined;
  #queued: Promise<ApiCatalog> | undefined;

  constructor(client: ApiClient) {
    this.#client = client;
  }

  async cached(): Promise<ApiCatalog> {
    return this.#catalog ?? this.#running ?? this.fresh();
  }

  /** One that is under way may predate the CRD that the caller just made, so callers share the next one. */
  fresh(): Promise<ApiCatalog> {
    return (this.#queued ??= this.#discoverNext());
  }

  /** Runs a call on the kind's route. A 404 that names no object may mean that the route is out of date. */
  async withRoute<T>(type: TypeRef, signal: AbortSignal | undefined, call: (route: Route) => Promise<T>): Promise<T> {
    signal?.throwIfAborted();
    const route = knownRoute(type) ?? this.#catalog?.find(type) ?? (await unlessAborted(this.#discover(type), signal));
    try {
      return await call(route);
    } catch (error) {
      if (!hasStatus(error, 404) || error.about.name !== undefined) throw error;
      const current = await unlessAborted(this.#rediscover(type), signal);
      if (current.plural === route.plural && current.namespaced === route.namespaced) throw error;
      return call(current);
    }
  }

  async #discoverNext(): Promise<ApiCatalog> {
    await Promise.allSettled([this.#running, nextTurn()]);
    this.#queued = undefined;
    this.#running = fetchCatalog(this.#client);
    try {
      return (this.#catalog = await this.#running);
    } finally {
      this.#running = undefined;
    }
  }

  async #discover(type: TypeRef): Promise<Route> {
    const underWay = this.#running && (await this.#running);
    return underWay?.find(type) ?? this.#rediscover(type);
  }

  async #rediscover(type: TypeRef): Promise<Route> {
    const catalog = await this.fresh();
    const route = catalog.unavailable.includes(type.apiVersion) ? await this.#askDirectly(type) : catalog.find(type);
    if (!route) throw new UnknownKindError(type);
    return route;
  }

  /** The objects of a dead APIService may well exist, so its kinds must not pass for unknown. */
  async #askDirectly({ apiVersion, kind }: TypeRef): Promise<Route | undefined> {
    try {
      return (await fetchGroupVersion(this.#client, apiVersion)).find((resource) => resource.kind === kind);
    } catch (error) {
      if (!hasStatus(error, 503)) throw error;
      const message = `${apiVersion} is registered, but its APIService does not answer`;
      throw new ApiError(503, { reason: "ServiceUnavailable", message });
    }
  }
}
