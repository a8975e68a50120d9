import type { ChartEdge, Edge, EdgeResult, UpgradeGraph } from "../../../core/release/reports/catalog-report.js";
import type { CatalogPackage, Channel } from "../../../inputs/repositories/olm/catalog.js";
import { compareVersions } from "../../../inputs/repositories/olm/range.js";
import { routesToHead } from "../../../inputs/repositories/olm/route.js";
import { channelGraph } from "../../../inputs/repositories/olm/summary.js";
import type { EdgeChecker } from "./edge-checker.js";

async function resultOf(pkg: CatalogPackage, edge: Edge, checker: EdgeChecker): Promise<EdgeResult> {
  const [from, to] = [pkg.bundles.get(edge.from), pkg.bundles.get(edge.to)];
  if (!from || !to) {
    const why = `the catalog does not have ${from ? edge.to : edge.from}`;
    return { verdict: "unchecked", findings: [], notChecked: [{ what: "the upgrade", why }] };
  }
  const { verdict, findings, notChecked } = await checker.check(pkg, { from, to, kind: edge.kind });
  return { verdict, findings, notChecked };
}

/** Of a bundle that is gone, only the name tells the version. */
function newestFirst(nodes: UpgradeGraph["nodes"], head: string | undefined): UpgradeGraph["nodes"] {
  const versionOf = ({ name, version }: UpgradeGraph["nodes"][number]): string =>
    version ?? /\d+\.\d+\.\d+.*/.exec(name)?.[0] ?? "0.0.0";
  return nodes.toSorted(
    (a, b) => Number(b.name === head) - Number(a.name === head) || compareVersions(versionOf(b), versionOf(a)),
  );
}

/** A channel's graph, with each edge checked and the way that `catalog path` recommends from each version. */
export async function upgradeGraphOf(
  pkg: CatalogPackage,
  channel: Channel,
  checker: EdgeChecker,
): Promise<UpgradeGraph> {
  const { nodes, ...rest } = channelGraph(pkg, channel);
  const graph = { ...rest, nodes: newestFirst(nodes, rest.head) };
  const places = new Map(graph.nodes.map(({ name }, index) => [name, index]));
  const placeOf = (name: string): number => places.get(name) ?? -1;
  const results: EdgeResult[] = [];
  const known = new Map<string, number>();
  const edges: ChartEdge[] = [];
  for (const edge of graph.edges) {
    const result = await resultOf(pkg, edge, checker);
    const key = JSON.stringify(result);
    const index = known.get(key) ?? results.push(result) - 1;
    known.set(key, index);
    edges.push({ from: placeOf(edge.from), to: placeOf(edge.to), kind: edge.kind, result: index });
  }
  const starts = graph.nodes.map(({ name, version = "" }) => ({ name, version }));
  const ways = await routesToHead(pkg, channel, starts, async (hop) => {
    return (await checker.check(pkg, hop)).verdict === "block";
  });
  const [oldest] = starts
    .filter(({ name, version }) => version !== "" && ways.get(name)?.length)
    .sort((a, b) => compareVersions(a.version, b.version));
  return {
    ...graph,
    isDefault: pkg.defaultChannel === channel.name,
    edges,
    results,
    routes: starts.map(({ name }) => (ways.get(name) ?? []).map(({ to }) => placeOf(to.name))),
    oldest: oldest && placeOf(oldest.name),
  };
}
