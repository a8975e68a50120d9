import { counted, InputError } from "../../../../core/primitives/index.js";
import type { Api, Operator, Requirement } from "../catalog.js";
import { successorsOf } from "../graph.js";
import { packageIn, pinnedIn, soundChannelIn } from "../lookup.js";
import { explain } from "./explain.js";
import { type Offer, offerRanking, type RankedCatalog } from "./offers.js";
import { type CelTest, celRulesIn, isSameApi, type Meets, matcher } from "./requirement.js";
import { type Clash, clashOf, type DeadEnd, needsOf, Search, TooHardError } from "./search.js";

export interface ResolveRequest {
  packageName: string;
  /** The `name` of the catalog that the package comes from. */
  catalog: string;
  /** The default channel unless given. */
  channel?: string;
  /** A bundle's name, as in `startingCSV`; a version; or a range. */
  pin?: string;
  /** Names of bundles to pass over, such as those whose upgrade has failed. */
  exclude?: readonly string[];
}

export interface ResolveContext {
  catalogs: readonly RankedCatalog[];
  /** None of them is changed, but for the one of the requested package, which takes one step. */
  installed?: readonly Operator[];
  /** Operators that meet requirements and exclude nothing, such as those of other namespaces. */
  elsewhere?: readonly Operator[];
  /** APIs that need no provider, since the cluster has them. */
  servedApis?: readonly Api[];
}

export interface Dependency extends Offer {
  /** The name of a bundle that needs it. */
  neededBy: string;
  requirement: Requirement;
}

export type Resolution =
  /** Each dependency comes after those that it needs, unless they need each other. */
  | ({ outcome: "resolved"; dependencies: Dependency[] } & Offer)
  /** The package is installed, and the channel offers no successor that the request allows. */
  | { outcome: "current"; channel: string }
  | { outcome: "impossible"; explanation: string };

function candidatesFor(
  { packageName, catalog, pin, exclude = [], ...request }: ResolveRequest,
  catalogs: readonly RankedCatalog[],
  current: Operator | undefined,
): { channel: string; candidates: Offer[] } {
  const source = catalogs.find(({ name }) => name === catalog);
  if (!source) throw new InputError(`there is no catalog ${catalog}`);
  const pkg = packageIn({ ...source.catalog, name: `the catalog ${catalog}` }, packageName);
  const channel = soundChannelIn(pkg, request.channel || undefined);
  const pinned = pinnedIn(pkg, channel, pin || undefined);
  const bundles = current ? successorsOf(pkg, channel, current).filter((each) => pinned.includes(each)) : pinned;
  const candidates = bundles
    .filter(({ name }) => !exclude.includes(name))
    // Nobody who asks for a channel expects an old version, merely because the head needs something.
    .slice(0, current || pin ? undefined : 1)
    .map((bundle) => ({ bundle, catalog, channel: channel.name }));
  if (candidates.length === 0 && !current) throw new InputError(`every bundle of ${packageName} that fits is excluded`);
  return { channel: channel.name, candidates };
}

function inInstallOrder(root: Offer, added: readonly Offer[], kept: readonly Operator[], meets: Meets): Dependency[] {
  const ordered: Dependency[] = [];
  const waiting = new Set(added);
  const visit = (owner: Operator): void => {
    for (const requirement of owner.requires) {
      for (const offer of waiting) {
        if (!meets(offer.bundle, requirement)) continue;
        waiting.delete(offer);
        visit(offer.bundle);
        ordered.push({ ...offer, neededBy: owner.name, requirement });
      }
    }
  };
  for (const owner of [root.bundle, ...kept]) visit(owner);
  return ordered;
}

interface Evaluation {
  cel: CelTest;
  celDefects: ReadonlyMap<string, string>;
}

/** `candidates` are of one package, the most preferred first. */
function choose(candidates: readonly Offer[], context: ResolveContext, { cel, celDefects }: Evaluation): Resolution {
  const { catalogs, installed: before = [], elsewhere = [], servedApis = [] } = context;
  const meets = matcher(cel);
  const installed = before.filter(({ packageName }) => packageName !== candidates[0]?.bundle.packageName);
  const standing = [...installed, ...elsewhere];
  const isMet = (requirement: Requirement): boolean =>
    standing.some((operator) => meets(operator, requirement)) ||
    (requirement.type === "api" && servedApis.some((api) => isSameApi(api, requirement.api)));
  // What the old version gave to others must still be given. What they lacked already is not this request's affair.
  const inherited = installed
    .flatMap((owner) => owner.requires.map((requirement) => ({ owner, requirement })))
    .filter(({ requirement }) => before.some((operator) => meets(operator, requirement)));
  const offers = offerRanking(catalogs);
  const search = new Search({ installed, isMet, offers, meets });
  let first: Clash | DeadEnd | undefined;
  for (const root of candidates) {
    const result = clashOf(root.bundle, installed) ?? search.complete([root], [...needsOf(root), ...inherited]);
    if (Array.isArray(result)) {
      return { outcome: "resolved", ...root, dependencies: inInstallOrder(root, result.slice(1), installed, meets) };
    }
    first ??= result;
  }
  const why = first ? explain(first, { installed, celDefects, offers: () => offers(undefined) }) : "";
  const others = candidates.length > 1 ? ` The ${counted(candidates.length - 1, "other version")} failed too.` : "";
  return { outcome: "impossible", explanation: `${candidates[0]?.bundle.name} cannot be installed. ${why}${others}` };
}

function usesCel(candidates: readonly Offer[], { catalogs, installed = [] }: ResolveContext): boolean {
  const hasRule = ({ requires }: Operator): boolean => requires.some((each) => celRulesIn(each).length > 0);
  const packages = catalogs.flatMap(({ catalog }) => [...catalog.packages.values()]);
  return (
    [...installed, ...candidates.map(({ bundle }) => bundle)].some(hasRule) ||
    packages.some(({ bundles }) => [...bundles.values()].some(hasRule))
  );
}

/** The first of these bundles, all of one package, that can be installed, with what it needs. */
export async function resolveAmong(candidates: readonly Offer[], context: ResolveContext): Promise<Resolution> {
  const celDefects = new Map<string, string>();
  try {
    if (!usesCel(candidates, context)) return choose(candidates, context, { cel: () => false, celDefects });
    const { celTest } = await import("./cel.js");
    const cel = celTest((rule, why) => celDefects.set(rule, why));
    return choose(candidates, context, { cel, celDefects });
  } catch (error) {
    if (!(error instanceof TooHardError)) throw error;
    const what = `The dependencies of ${candidates[0]?.bundle.name} have too many combinations to try.`;
    return { outcome: "impossible", explanation: `${what} Install some of them first, or pin a version.` };
  }
}

/** What to install next for one request. It reads and changes nothing, and waits only for the CEL library to load. */
export async function resolve(request: ResolveRequest, context: ResolveContext): Promise<Resolution> {
  const current = context.installed?.find(({ packageName }) => packageName === request.packageName);
  try {
    const { channel, candidates } = candidatesFor(request, context.catalogs, current);
    return candidates.length === 0 ? { outcome: "current", channel } : await resolveAmong(candidates, context);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { outcome: "impossible", explanation: `${error.message.replace(/^./, (first) => first.toUpperCase())}.` };
  }
}
