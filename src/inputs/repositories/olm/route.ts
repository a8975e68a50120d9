import { listed, PawlError } from "../../../core/primitives/index.js";
import type { Edge } from "../../../core/release/reports/catalog-report.js";
import type { CatalogBundle, CatalogPackage, Channel } from "./catalog.js";
import { edgesFrom, type Installed, successorOf } from "./graph.js";
import { compareVersions } from "./range.js";

export interface Hop {
  from: Installed;
  to: CatalogBundle;
  kind: Edge["kind"];
}

export interface Route {
  hops: Hop[];
  /** The blocked hops that would have been preferred. */
  avoided: Hop[];
  /** Whether every route has a blocked hop. `hops` is then the one that OLM would take. */
  blocked: boolean;
}

export interface RouteRequest {
  from: Installed;
  /** The route ends at the first of these that can be reached. */
  targets: readonly CatalogBundle[];
  /** Asked only about hops that lead to the target, and once about each. */
  isBlocked?: (hop: Hop) => Promise<boolean>;
}

const never = (): Promise<boolean> => Promise.resolve(false);

export class NoRouteError extends PawlError {
  override readonly name = "NoRouteError";
}

/** For each bundle from which the target can be reached, the hops that lead on, the most preferred first. */
function hopsTowards(
  pkg: CatalogPackage,
  channel: Channel,
  from: readonly Installed[],
  target: string,
): Map<string, Hop[]> {
  const rank = new Map([target, ...channel.chain.filter((name) => name !== target)].map((name, at) => [name, at]));
  const ranked = (hop: Hop): number => rank.get(hop.to.name) ?? 0;
  const starts = new Map(from.map((start) => [start.name, start]));
  const into = new Map<string, Hop[]>();
  for (const start of starts.values()) {
    if (start.name === target || start.name === channel.head) continue;
    for (const { to: name, kind } of edgesFrom(pkg, channel, start)) {
      const to = pkg.bundles.get(name);
      if (!to || !rank.has(name)) continue;
      starts.set(name, to);
      into.set(name, [...(into.get(name) ?? []), { from: start, to, kind }]);
    }
  }
  const useful = new Map<string, Hop[]>([[target, []]]);
  for (const name of useful.keys()) {
    for (const hop of into.get(name) ?? []) useful.set(hop.from.name, [...(useful.get(hop.from.name) ?? []), hop]);
  }
  for (const hops of useful.values()) hops.sort((a, b) => ranked(a) - ranked(b));
  return useful;
}

async function search(
  onward: ReadonlyMap<string, Hop[]>,
  [from, target]: [string, string],
  isBlocked: (hop: Hop) => Promise<boolean>,
): Promise<Omit<Route, "blocked"> | undefined> {
  const visited = new Set<string>();
  const avoided: Hop[] = [];
  async function walk(name: string): Promise<Hop[] | undefined> {
    if (name === target) return [];
    visited.add(name);
    for (const hop of onward.get(name) ?? []) {
      if (visited.has(hop.to.name)) continue;
      if (await isBlocked(hop)) {
        avoided.push(hop);
        continue;
      }
      const rest = await walk(hop.to.name);
      if (rest) return [hop, ...rest];
    }
    return undefined;
  }
  const hops = await walk(from);
  return hops && { hops, avoided };
}

function noRoute(pkg: CatalogPackage, channel: Channel, { from, targets: [target] }: RouteRequest): NoRouteError {
  const start = `no upgrade leads from ${from.name} to ${target?.name ?? "anything"} in channel ${channel.name}`;
  const others = [...pkg.channels.values()]
    .filter((each) => each !== channel && (each.head === from.name || successorOf(pkg, each, from)))
    .map(({ name }) => name);
  const hint = others.length > 0 ? `; ${from.name} has a place in ${listed(others, 5)}` : "";
  const isOlder = target && compareVersions(target.version, from.version) < 0;
  return new NoRouteError(`${start}${isOlder ? ", and that is an older version" : ""}${hint}`);
}

async function routeOver(
  onward: ReadonlyMap<string, Hop[]>,
  ends: [string, string],
  isBlocked: (hop: Hop) => Promise<boolean>,
): Promise<Route | undefined> {
  const plain = await search(onward, ends, never);
  const clear = plain && (await search(onward, ends, isBlocked));
  return plain && { ...(clear ?? plain), blocked: !clear };
}

/** What `findRoute` gives from each of many starts to the head. Those with no route are left out. */
export async function routesToHead(
  pkg: CatalogPackage,
  channel: Channel,
  starts: readonly Installed[],
  isBlocked: (hop: Hop) => Promise<boolean>,
): Promise<Map<string, Hop[]>> {
  const routes = new Map<string, Hop[]>();
  if (channel.head === undefined) return routes;
  const onward = hopsTowards(pkg, channel, starts, channel.head);
  for (const { name } of starts) {
    const route = await routeOver(onward, [name, channel.head], isBlocked);
    if (route) routes.set(name, route.hops);
  }
  return routes;
}

/** The hops that OLM would take, bent round blocked ones where that is possible. Throws a `NoRouteError`. */
export async function findRoute(pkg: CatalogPackage, channel: Channel, request: RouteRequest): Promise<Route> {
  const { from, targets, isBlocked = never } = request;
  for (const target of targets) {
    const onward = hopsTowards(pkg, channel, [from], target.name);
    const route = await routeOver(onward, [from.name, target.name], isBlocked);
    if (route) return route;
  }
  throw noRoute(pkg, channel, request);
}
