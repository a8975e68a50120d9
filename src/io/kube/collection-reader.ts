import type { IncomingMessage } from "node:http";
import type { KubeObject, TypeRef } from "../../core/k8s/object.js";
import { isJsonObject, type JsonObject, objectsAt, stringAt } from "../../core/primitives/json.js";
import type { ApiClient } from "./api-client.js";
import { hasStatus } from "./api-error.js";
import type { Collection, ListOptions } from "./cluster.js";
import { collectionPath } from "./paths.js";
import type { Router } from "./router.js";

const PAGE_SIZE = 500;
const MAX_RESTARTS = 5;

interface Page {
  objects: KubeObject[];
  resourceVersion: string;
  /** Empty on the last page. */
  next: string;
}

export function metadataAccept(as: "PartialObjectMetadata" | "PartialObjectMetadataList"): string {
  return `application/json;as=${as};g=meta.k8s.io;v=v1,application/json`;
}

/** Items of a list come without their type, and metadata comes under a type of its own. */
export function typed({ apiVersion, kind }: TypeRef, item: JsonObject, metadataOnly?: boolean): KubeObject {
  const content = metadataOnly ? { metadata: item.metadata } : item;
  return Object.assign({ apiVersion, kind }, content, { apiVersion, kind }) as KubeObject;
}

/** The requests behind a list or a watch of one selection of objects. */
export class CollectionReader {
  readonly #client: ApiClient;
  readonly #router: Router;
  readonly #collection: Collection;
  readonly #options: ListOptions;

  constructor(client: ApiClient, router: Router, collection: Collection, options: ListOptions) {
    this.#client = client;
    this.#router = router;
    this.#collection = collection;
    this.#options = options;
  }

  /** No object comes twice, and none that exists throughout is missed, even if the list has to start again. */
  async *objects(): AsyncGenerator<KubeObject> {
    const given = new Set<string>();
    for await (const page of this.#pages()) {
      for (const object of page.objects) {
        const key = `${object.metadata.namespace ?? ""}/${object.metadata.name}`;
        if (given.has(key)) continue;
        given.add(key);
        yield object;
      }
    }
  }

  /** The whole selection, at one resource version. */
  async snapshot(): Promise<{ objects: KubeObject[]; resourceVersion: string }> {
    let pages: Page[] = [];
    for await (const page of this.#pages(() => (pages = []))) pages.push(page);
    return { objects: pages.flatMap((page) => page.objects), resourceVersion: pages[0]?.resourceVersion ?? "" };
  }

  /** The server ends it on time, so a longer silence shows a dead connection even where no bookmarks come. */
  openWatch(resourceVersion: string, signal: AbortSignal): Promise<IncomingMessage> {
    const { labelSelector, fieldSelector, metadataOnly } = this.#options;
    const seconds = Math.ceil(this.#client.timing.watchMs / 1000);
    const watch = { watch: "true", allowWatchBookmarks: "true", resourceVersion, timeoutSeconds: String(seconds) };
    return this.#router.withRoute(this.#collection, signal, (route) =>
      this.#client.stream({
        method: "GET",
        path: collectionPath(route, this.#collection.namespace),
        query: { labelSelector, fieldSelector, ...watch },
        accept: metadataOnly ? metadataAccept("PartialObjectMetadata") : undefined,
        timeoutMs: seconds * 1500,
        signal,
      }),
    );
  }

  objectOf(item: JsonObject): KubeObject {
    return typed(this.#collection, item, this.#options.metadataOnly);
  }

  async *#pages(onRestart?: () => void): AsyncGenerator<Page> {
    let token: string | undefined;
    let restarts = 0;
    while (token !== "") {
      let page: Page;
      try {
        page = await this.#page(token);
      } catch (error) {
        // A token lasts only until etcd is next compacted.
        if (token === undefined || !hasStatus(error, 410) || ++restarts > MAX_RESTARTS) throw error;
        token = undefined;
        onRestart?.();
        continue;
      }
      yield page;
      token = page.next;
    }
  }

  async #page(token: string | undefined): Promise<Page> {
    const {
      labelSelector,
      fieldSelector,
      metadataOnly,
      pageSize = PAGE_SIZE,
      fromCache,
      onWarning,
      signal,
    } = this.#options;
    const { body } = await this.#router.withRoute(this.#collection, signal, (route) =>
      this.#client.request({
        method: "GET",
        path: collectionPath(route, this.#collection.namespace),
        query: {
          labelSelector,
          fieldSelector,
          limit: String(pageSize),
          continue: token,
          resourceVersion: fromCache && !token ? "0" : undefined,
        },
        accept: metadataOnly ? metadataAccept("PartialObjectMetadataList") : undefined,
        onWarning,
        signal,
      }),
    );
    if (!isJsonObject(body) || typeof body.kind !== "string") throw this.#client.notAnApiServer();
    return {
      objects: objectsAt(body, "items").map((item) => this.objectOf(item)),
      resourceVersion: stringAt(body, "metadata", "resourceVersion") ?? "",
      next: stringAt(body, "metadata", "continue") ?? "",
    };
  }
}
