import type { Edge, EdgeKind } from "../../../core/release/reports/catalog-report.js";
import type { CatalogBundle, CatalogPackage, Channel, ChannelEntry } from "./catalog.js";
import { compareVersions, lenientRange, type Range } from "./range.js";

/** What runs now. The catalog need not have it. */
export interface Installed {
  name: string;
  version: string;
}

const skipRanges = new WeakMap<ChannelEntry, Range>();

function skipRangeOf(entry: ChannelEntry): Range {
  const range = skipRanges.get(entry) ?? lenientRange(entry.skipRange);
  skipRanges.set(entry, range);
  return range;
}

/** How an entry follows what is installed, if it does. */
export function edgeKindOf(entry: ChannelEntry, { name, version }: Installed): EdgeKind | undefined {
  if (entry.name === name) return undefined;
  if (entry.replaces === name) return "replaces";
  if (entry.skips.includes(name)) return "skips";
  return entry.skipRange && skipRangeOf(entry)(version) ? "skipRange" : undefined;
}

function bundlesNamed({ bundles }: CatalogPackage, names: readonly string[]): CatalogBundle[] {
  return names.flatMap((name) => bundles.get(name) ?? []);
}

/** Undefined if the channel is broken. */
export function headOf(pkg: CatalogPackage, channel: Channel): CatalogBundle | undefined {
  return pkg.bundles.get(channel.head ?? "");
}

/** What OLM offers from a channel, the head first. */
export function offeredIn(pkg: CatalogPackage, channel: Channel): CatalogBundle[] {
  return bundlesNamed(pkg, channel.chain);
}

/** Every bundle of a channel: those that are offered, and then the others from the highest version down. */
export function bundlesIn(pkg: CatalogPackage, channel: Channel): CatalogBundle[] {
  const offered = new Set(channel.chain);
  const others = channel.entries.map(({ name }) => name).filter((name) => !offered.has(name));
  return [
    ...offeredIn(pkg, channel),
    ...bundlesNamed(pkg, others).sort((a, b) => compareVersions(b.version, a.version)),
  ];
}

/** An open skipRange, such as `>=0.12.0`, covers what came after its entry too. That is no upgrade. */
function leadsBack(pkg: CatalogPackage, channel: Channel, from: Installed, to: string): boolean {
  const [start, end] = [channel.chain.indexOf(from.name), channel.chain.indexOf(to)];
  if (start >= 0 && end >= 0) return end > start;
  return compareVersions(pkg.bundles.get(to)?.version ?? "", from.version) < 0;
}

/** The edges from what is installed to any entry of the channel, offered or not. */
export function edgesFrom(pkg: CatalogPackage, channel: Channel, from: Installed): Edge[] {
  return channel.entries.flatMap((entry) => {
    const kind = pkg.bundles.has(entry.name) ? edgeKindOf(entry, from) : undefined;
    if (!kind || (kind === "skipRange" && leadsBack(pkg, channel, from, entry.name))) return [];
    return [{ from: from.name, to: entry.name, kind }];
  });
}

/** Where one upgrade may lead, the nearest to the head first. */
export function successorsOf(pkg: CatalogPackage, channel: Channel, installed: Installed): CatalogBundle[] {
  if (installed.name === channel.head) return [];
  const reached = new Set(edgesFrom(pkg, channel, installed).map(({ to }) => to));
  return offeredIn(pkg, channel).filter(({ name }) => reached.has(name));
}

/** The one that OLM v0 picks. */
export function successorOf(pkg: CatalogPackage, channel: Channel, installed: Installed): CatalogBundle | undefined {
  return successorsOf(pkg, channel, installed)[0];
}

/** The edges into a channel from the bundles that the package has, in that channel or another. The oldest first. */
export function edgesOf(pkg: CatalogPackage, channel: Channel): Edge[] {
  return [...pkg.bundles.values()]
    .sort((a, b) => compareVersions(a.version, b.version))
    .flatMap((bundle) => edgesFrom(pkg, channel, bundle));
}
