import type { Catalog, CatalogBundle } from "../catalog.js";
import { offeredIn } from "../graph.js";

export interface RankedCatalog {
  /** Unique among those of one resolution, such as `NAMESPACE/NAME`. */
  name: string;
  catalog: Catalog;
  /** The higher is preferred. 0 unless given. */
  priority?: number;
  /** In the namespace of the request, which is preferred among equal priorities. */
  isLocal?: boolean;
}

/** A bundle, and where it is on offer. */
export interface Offer {
  bundle: CatalogBundle;
  /** The `name` of a `RankedCatalog`. */
  catalog: string;
  channel: string;
}

/** Default channels first; then by package, by channel, and from the head down. */
function offersOf({ name, catalog }: RankedCatalog): Offer[] {
  const channels = [...catalog.packages.values()].flatMap((pkg) =>
    [...pkg.channels.values()].map((channel) => ({ pkg, channel, rank: Number(channel.name !== pkg.defaultChannel) })),
  );
  const offers = new Map<CatalogBundle, Offer>();
  for (const { pkg, channel } of channels.sort((a, b) => a.rank - b.rank)) {
    for (const bundle of offeredIn(pkg, channel)) {
      if (!offers.has(bundle)) offers.set(bundle, { bundle, catalog: name, channel: channel.name });
    }
  }
  return [...offers.values()];
}

/** All that may serve as a dependency, in OLM's order of preference for a dependent from the catalog `home`. */
export function offerRanking(catalogs: readonly RankedCatalog[]): (home: string | undefined) => Offer[] {
  const ranked = catalogs.toSorted(
    (a, b) =>
      (b.priority ?? 0) - (a.priority ?? 0) ||
      Number(b.isLocal ?? false) - Number(a.isLocal ?? false) ||
      (a.name < b.name ? -1 : 1),
  );
  let all: Offer[] | undefined;
  return (home) => {
    all ??= ranked.flatMap(offersOf);
    return [...all.filter(({ catalog }) => catalog === home), ...all.filter(({ catalog }) => catalog !== home)];
  };
}
