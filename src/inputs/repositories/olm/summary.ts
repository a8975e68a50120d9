import type {
  BundleSummary,
  ChannelGraph,
  Edge,
  PackageSummary,
} from "../../../core/release/reports/catalog-report.js";
import type { CatalogPackage, Channel } from "./catalog.js";
import { bundlesIn, edgesOf, headOf } from "./graph.js";

export function bundleSummary({ name, version, image, deprecation }: BundleSummary): BundleSummary {
  return { name, version, image, deprecation };
}

export function packageSummary(pkg: CatalogPackage): PackageSummary {
  const channels = [...pkg.channels.values()].map((channel) => {
    const head = headOf(pkg, channel);
    const bundles = bundlesIn(pkg, channel).map(bundleSummary);
    return { name: channel.name, head: head && bundleSummary(head), bundles, deprecation: channel.deprecation };
  });
  const { name, defaultChannel, deprecation } = pkg;
  return { name, defaultChannel, channels, bundles: pkg.bundles.size, deprecation };
}

/** With the edges from bundles that the package no longer has, since a cluster may still run them. */
export function channelGraph(pkg: CatalogPackage, channel: Channel): ChannelGraph {
  const declared = channel.entries.flatMap(({ name: to, replaces, skips }): Edge[] => [
    ...(replaces ? [{ from: replaces, to, kind: "replaces" as const }] : []),
    ...skips.filter((from) => from !== replaces).map((from) => ({ from, to, kind: "skips" as const })),
  ]);
  const edges = [...declared, ...edgesOf(pkg, channel).filter(({ kind }) => kind === "skipRange")];
  const names = [...bundlesIn(pkg, channel), ...channel.entries].map(({ name }) => name);
  const nodes = [...new Set([...names, ...edges.map(({ from }) => from)])].map((name) => {
    const { version, deprecation } = pkg.bundles.get(name) ?? {};
    return { name, version, deprecation };
  });
  return { package: pkg.name, channel: channel.name, head: channel.head, nodes, edges };
}
