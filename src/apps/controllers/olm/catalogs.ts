import type { Catalog, CatalogOptions } from "../../../inputs/repositories/olm/index.js";

export interface HeldCatalog {
  /** The last index that could be read. It stays while its source is down. */
  catalog?: Catalog;
  /** Of the CatalogSource's spec and secrets, when that index was read. */
  readWith?: string;
  options: Pick<CatalogOptions, "dockerConfigs">;
  /** Why the last attempt failed. */
  problem?: string;
}

/** The CatalogSources' indexes, by `NAMESPACE/NAME`. */
export class Catalogs {
  readonly #held = new Map<string, HeldCatalog>();
  readonly #listeners = new Set<(key: string) => void>();

  get(key: string): HeldCatalog | undefined {
    return this.#held.get(key);
  }

  set(key: string, held: HeldCatalog | undefined): void {
    const before = this.#held.get(key);
    if (held) this.#held.set(key, held);
    else this.#held.delete(key);
    if (before?.catalog === held?.catalog && before?.problem === held?.problem) return;
    for (const listener of this.#listeners) listener(key);
  }

  subscribe(listener: (key: string) => void): void {
    this.#listeners.add(listener);
  }
}
