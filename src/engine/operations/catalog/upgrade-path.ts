import type { CheckedEdge, PathReport } from "../../../core/release/reports/catalog-report.js";
import type { Catalog, CatalogBundle, CatalogPackage, Channel } from "../../../inputs/repositories/olm/catalog.js";
import type { Installed } from "../../../inputs/repositories/olm/graph.js";
import {
  deprecationsOf,
  installedAs,
  packageIn,
  pinnedIn,
  soundChannelIn,
} from "../../../inputs/repositories/olm/lookup.js";
import { findRoute, type Hop } from "../../../inputs/repositories/olm/route.js";
import { bundleSummary } from "../../../inputs/repositories/olm/summary.js";
import { validateKubeVersion } from "../check.js";
import { EdgeChecker, type EdgeOptions } from "./edge-checker.js";

export interface PackageRequest {
  packageName: string;
  /** The default channel unless given. */
  channel?: string;
  /** A version, a range or a bundle's name. The channel's head unless given. */
  to?: string;
}

/** Without a pin, only the head will do. */
export function targetsOf(pkg: CatalogPackage, channel: Channel, pin: string | undefined): CatalogBundle[] {
  return pinnedIn(pkg, channel, pin ?? channel.head);
}

export async function checkedPath(
  pkg: CatalogPackage,
  channel: Channel,
  { from, targets }: { from: Installed; targets: readonly CatalogBundle[] },
  options: EdgeOptions,
): Promise<PathReport> {
  const checker = new EdgeChecker(options);
  const check = (hop: Hop): Promise<CheckedEdge> => checker.check(pkg, hop);
  const isBlocked = async (hop: Hop): Promise<boolean> => (await check(hop)).verdict === "block";
  const { hops, avoided, blocked } = await findRoute(pkg, channel, { from, targets, isBlocked });
  const visited = hops.map(({ to }) => to);
  const end = visited.at(-1) ?? pkg.bundles.get(from.name);
  return {
    package: pkg.name,
    channel: channel.name,
    from: bundleSummary(from),
    to: bundleSummary(end ?? from),
    hops: await Promise.all(hops.map(check)),
    avoided: await Promise.all(avoided.map(check)),
    blocked,
    deprecations: deprecationsOf(pkg, channel, visited.length === 0 && end ? [end] : visited),
  };
}

/** The upgrades from a version, or a bundle's name, to another. It rejects with a `NoRouteError` if there are none. */
export async function upgradePath(
  catalog: Catalog,
  request: PackageRequest & { from: string },
  options: EdgeOptions = {},
): Promise<PathReport> {
  validateKubeVersion(options.kubeVersion);
  const pkg = packageIn(catalog, request.packageName);
  const channel = soundChannelIn(pkg, request.channel);
  const ends = { from: installedAs(pkg, request.from), targets: targetsOf(pkg, channel, request.to) };
  return checkedPath(pkg, channel, ends, { ...options, pullImages: options.pullImages ?? false });
}
