import { type CrdShape, crdShape } from "../../../core/k8s/crd.js";
import { apiVersionOf, type KubeObject, refOf } from "../../../core/k8s/object.js";
import { isJsonObject, isList } from "../../../core/primitives/json.js";
import type { Reader } from "../../../io/kube/reading.js";

/** Holds the API version into which an object has been mapped. It is written with the mapping, or not at all. */
export const MIGRATED_ANNOTATION = "pawl.dev/migrated-to";

export function migratedTo(object: KubeObject): string | undefined {
  return object.metadata.annotations?.[MIGRATED_ANNOTATION];
}

/** Two prunings of one value, put together again. */
export function reunited(first: unknown, second: unknown): unknown {
  if (isList(first) && isList(second)) return first.map((item, index) => reunited(item, second[index]));
  if (!isJsonObject(first) || !isJsonObject(second)) return first === undefined ? second : first;
  const keys = new Set([...Object.keys(first), ...Object.keys(second)]);
  const own = (map: Record<string, unknown>, key: string): unknown => (Object.hasOwn(map, key) ? map[key] : undefined);
  return Object.fromEntries([...keys].map((key) => [key, reunited(own(first, key), own(second, key))]));
}

/**
 * Reads a CRD's objects with nothing pruned. With no converter the server prunes by the version that is asked for,
 * and does not tell in which one an object is stored, so each is read through every version that it may be stored in.
 */
export class WholeObjects {
  readonly #reader: Reader;
  readonly #shape: CrdShape;
  readonly #served: string[];
  readonly #views: string[];

  /** A converter gives whole objects in any version, and is asked for `converted`. */
  constructor(reader: Reader, crd: KubeObject, converted?: string) {
    const shape = crdShape(crd);
    const served = shape.versions
      .filter((version) => version.served)
      .sort((a, b) => Number(b.storage) - Number(a.storage))
      .map(({ name }) => name);
    const wanted = shape.convertsByWebhook ? [converted ?? served[0] ?? ""] : shape.storedVersions;
    const readable = wanted.filter((name) => served.includes(name));
    const inGroup = (name: string): string => apiVersionOf(shape.group, name);
    this.#reader = reader;
    this.#shape = shape;
    this.#served = served.map(inGroup);
    this.#views = (readable.length > 0 ? readable : served.slice(0, 1)).map(inGroup);
  }

  /** The stored versions that are not served, whose own fields cannot be read. */
  get hiddenVersions(): string[] {
    const { convertsByWebhook, storedVersions, group } = this.#shape;
    return convertsByWebhook ? [] : storedVersions.filter((name) => !this.#served.includes(apiVersionOf(group, name)));
  }

  /** As one version shows them, a page at a time. `complete` gives the rest of each. */
  async *glimpses(): AsyncIterable<KubeObject> {
    const [apiVersion] = this.#views;
    const { cluster, signal } = this.#reader;
    if (apiVersion) yield* cluster.list({ apiVersion, kind: this.#shape.kind }, { signal });
  }

  /** Undefined if it has been deleted since. */
  async complete(glimpse: KubeObject): Promise<KubeObject | undefined> {
    const mapped = migratedTo(glimpse);
    const views = mapped && this.#served.includes(mapped) ? [mapped] : this.#views;
    const { cluster, signal } = this.#reader;
    const read = async (apiVersion: string): Promise<KubeObject | undefined> =>
      apiVersion === glimpse.apiVersion ? glimpse : cluster.get({ ...refOf(glimpse), apiVersion }, { signal });
    const readings = await Promise.all(views.map(read));
    if (readings.some((reading) => reading?.metadata.resourceVersion !== glimpse.metadata.resourceVersion)) {
      return this.reread(glimpse);
    }
    return readings.reduce((whole, reading) => reunited(whole, reading) as KubeObject);
  }

  async reread(object: KubeObject): Promise<KubeObject | undefined> {
    const { cluster, signal } = this.#reader;
    const glimpse = await cluster.get({ ...refOf(object), apiVersion: this.#views[0] ?? "" }, { signal });
    return glimpse && this.complete(glimpse);
  }

  async *all(): AsyncIterable<KubeObject> {
    for await (const glimpse of this.glimpses()) {
      const whole = await this.complete(glimpse);
      if (whole) yield whole;
    }
  }
}
