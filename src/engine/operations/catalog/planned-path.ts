import { withWaivers } from "../../../core/checks/waivers.js";
import { CSV } from "../../../core/k8s/kinds.js";
import { InputError, listed } from "../../../core/primitives/index.js";
import type { Finding } from "../../../core/release/finding.js";
import type { ReleaseId } from "../../../core/release/release.js";
import type { Catalog, CatalogBundle, CatalogPackage, Operator } from "../../../inputs/repositories/olm/catalog.js";
import { deprecationsOf, packageIn, soundChannelIn } from "../../../inputs/repositories/olm/lookup.js";
import { describeRequirement } from "../../../inputs/repositories/olm/resolver/requirement.js";
import { type Dependency, resolveAmong } from "../../../inputs/repositories/olm/resolver/resolve.js";
import { NoRouteError } from "../../../inputs/repositories/olm/route.js";
import type { Reader } from "../../../io/kube/reading.js";
import type { EdgeOptions } from "./edge-checker.js";
import { apiOf, neighboursOf, type Standing, standingOf } from "./installed-operators.js";
import { checkedPath, type PackageRequest, targetsOf } from "./upgrade-path.js";

/** One apply. */
export interface PlannedHop {
  id: ReleaseId;
  bundle: CatalogBundle;
  /** For the release to remember. Absent if it follows the package's default. */
  channel?: string;
}

/** All the applies that a request takes, in order. An error among the findings refuses it. */
export interface PlannedPath {
  applies: PlannedHop[];
  findings: Finding[];
}

export interface PlannedPathOptions extends EdgeOptions {
  withDependencies?: boolean;
  onNotice?: (text: string) => void;
}

export interface Journey extends Reader {
  id: ReleaseId;
  catalog: Catalog;
  request: PackageRequest;
}

/** For each step of the release itself, the bundles that would do, the most preferred first. */
async function ownSteps(journey: Journey, own: Standing, options: PlannedPathOptions): Promise<CatalogBundle[][]> {
  const { catalog, request, cluster, signal } = journey;
  const pkg = packageIn(catalog, request.packageName);
  const channel = soundChannelIn(pkg, request.channel);
  const targets = targetsOf(pkg, channel, request.to);
  if (!own.operator) return [targets];
  const settings = { ...options, kubeVersion: await cluster.version({ signal }), pullImages: true, signal };
  const pathFrom = (from: Operator): ReturnType<typeof checkedPath> =>
    checkedPath(pkg, channel, { from, targets }, settings);
  // Some of an unfinished upgrade is in the cluster, so a fix may follow that version and not the last good one.
  const path = await pathFrom(own.operator).catch((error: unknown) => {
    if (!(error instanceof NoRouteError) || !own.attempted) throw error;
    return pathFrom(own.attempted);
  });
  for (const { fromVersion, toVersion, findings } of [
    ...path.avoided,
    ...path.hops.filter(({ verdict }) => verdict === "block"),
  ]) {
    const rules = [...new Set(findings.filter(({ severity }) => severity === "error").map(({ rule }) => rule))];
    const edge = `${fromVersion} to ${toVersion}, which the offline check blocks for ${listed(rules)}`;
    options.onNotice?.(path.blocked ? `No route avoids ${edge}. The cluster's check decides.` : `Avoiding ${edge}.`);
  }
  // With nowhere to go, the same bundle is applied again, which corrects drift.
  const names = path.hops.length > 0 ? path.hops.map(({ to }) => to) : [path.to.name];
  return names.map((name) => [pkg.bundles.get(name) ?? []].flat());
}

function dependencyFinding(owner: string, note: Pick<Finding, "severity" | "message" | "remedy">): Finding {
  const object = { ...CSV, name: owner };
  return { rule: "bundle-dependency", object, ...note };
}

function missingFinding({ neededBy, requirement, bundle, channel }: Dependency, isInstalled: boolean): Finding {
  const provider = `${bundle.name}, from channel ${channel} of ${bundle.packageName}`;
  const need = `needs ${describeRequirement(requirement)}`;
  return dependencyFinding(
    neededBy,
    isInstalled
      ? { severity: "info", message: `${need}, so ${provider}, is installed first`, remedy: "" }
      : {
          severity: "error",
          message: `${need}, which is missing; ${provider}, provides it`,
          remedy: "Give --with-dependencies to install it first, or --allow bundle-dependency if another tool has.",
        },
  );
}

/** A dependency is a release of its own, beside its dependent, and named after its package. */
function releaseFor({ packageName }: CatalogBundle, id: ReleaseId, neighbours: readonly Standing[]): ReleaseId {
  const name = packageName
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .slice(0, 63)
    .replace(/^-|-$/g, "");
  const holder = neighbours.find((each) => each.id.name === name && each.id.namespace === id.namespace);
  const held = holder?.operator ?? holder?.attempted;
  if (name === id.name || holder?.isForeign || (held && held.packageName !== packageName)) {
    throw new InputError(
      `the dependency ${packageName} would be the release ${name}, which is something else; install it under another name first`,
    );
  }
  return { name, namespace: id.namespace };
}

async function withDependencies(
  journey: Journey,
  steps: readonly CatalogBundle[][],
  current: Operator | undefined,
  options: PlannedPathOptions,
): Promise<PlannedPath> {
  const { id, catalog, request, cluster, signal } = journey;
  const hasNeeds = steps.flat().some(({ requires }) => requires.length > 0);
  const neighbours = await neighboursOf(journey, id, catalog, hasNeeds);
  const operators = (isHere: boolean): Operator[] =>
    neighbours.flatMap((each) => ((each.id.namespace === id.namespace) === isHere && each.operator) || []);
  const context = {
    catalogs: [{ name: catalog.name, catalog }],
    elsewhere: operators(false),
    servedApis: (await cluster.discover({ signal })).resources.map(apiOf),
  };
  const planned: PlannedPath = { applies: [], findings: [] };
  const others = operators(true);
  let own = current ? [current] : [];
  for (const choices of steps) {
    const offers = choices.map((bundle) => ({ bundle, catalog: catalog.name, channel: "" }));
    const resolution = await resolveAmong(offers, { ...context, installed: [...others, ...own] });
    const bundle = resolution.outcome === "resolved" ? resolution.bundle : (choices[0] as CatalogBundle);
    if (resolution.outcome === "impossible") {
      const remedy = "Choose another version, or install or upgrade what it needs first.";
      planned.findings.push(
        dependencyFinding(bundle.name, { severity: "error", message: resolution.explanation, remedy }),
      );
    }
    for (const dependency of resolution.outcome === "resolved" ? resolution.dependencies : []) {
      others.push(dependency.bundle);
      planned.findings.push(missingFinding(dependency, options.withDependencies ?? false));
      if (!options.withDependencies) continue;
      const isDefault = catalog.packages.get(dependency.bundle.packageName)?.defaultChannel === dependency.channel;
      planned.applies.push({
        id: releaseFor(dependency.bundle, id, neighbours),
        bundle: dependency.bundle,
        channel: isDefault ? undefined : dependency.channel,
      });
    }
    planned.applies.push({ id, bundle, channel: request.channel });
    own = [bundle];
  }
  return planned;
}

/** To fall back on the default channel could upgrade a release further than anyone has asked. */
function rememberedChannel({ id, channel, operator, attempted }: Standing, pkg: CatalogPackage): string | undefined {
  if (channel === undefined || (operator ?? attempted)?.packageName !== pkg.name) return undefined;
  if (pkg.channels.has(channel)) return channel;
  throw new InputError(
    `the release ${id.name} follows the channel ${channel}, which ${pkg.name} no longer has; give --channel with one of ${listed([...pkg.channels.keys()], 12)}`,
  );
}

/** Decides the route and the dependencies. Writes nothing. */
export async function planPath(asked: Journey, options: PlannedPathOptions): Promise<PlannedPath> {
  const { id, catalog } = asked;
  const pkg = packageIn(catalog, asked.request.packageName);
  const own = await standingOf(asked, id, catalog);
  const { operator } = own;
  if (operator && operator.packageName !== pkg.name) {
    throw new InputError(`the release ${id.name} is of the package ${operator.packageName}, and not of ${pkg.name}`);
  }
  const request = { ...asked.request, channel: asked.request.channel ?? rememberedChannel(own, pkg) };
  if (request.channel !== asked.request.channel)
    options.onNotice?.(`Staying in the channel ${request.channel}. --channel names another.`);
  const journey = { ...asked, request };
  const steps = await ownSteps(journey, own, options);
  const { applies, findings } = await withDependencies(journey, steps, operator, options);
  const bundles = applies.map(({ bundle }) => bundle);
  for (const text of deprecationsOf(pkg, soundChannelIn(pkg, request.channel), bundles)) options.onNotice?.(text);
  return { applies, findings: findings.map((finding) => withWaivers(finding, options.waivers ?? [])) };
}
