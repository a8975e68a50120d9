import type { Api, Operator, Requirement } from "../catalog.js";
import type { Offer } from "./offers.js";
import { isSameApi, type Meets } from "./requirement.js";

export interface Need {
  owner: Operator;
  requirement: Requirement;
  /** The owner's catalog, if it is not yet installed. */
  home?: string;
}

/** Two operators cannot stand together: they are of one package, or else both provide `api`. */
export interface Clash {
  candidate: Operator;
  other: Operator;
  api?: Api;
}

/** Why a need cannot be met: what became of its most preferred provider, if it has any. */
export interface DeadEnd {
  need: Need;
  providers: number;
  first?: Clash | DeadEnd;
  /** No solution has all of these. */
  culprits: ReadonlySet<Operator>;
}

export interface World {
  /** What stays installed. */
  installed: readonly Operator[];
  /** Whether something that is not chosen here meets the requirement. */
  isMet: (requirement: Requirement) => boolean;
  offers: (home: string | undefined) => Offer[];
  meets: Meets;
}

/** Resolution is NP-complete, and one request must not hold up the others. */
const MAX_TRIALS = 50_000;

export class TooHardError extends Error {}

export function clashOf(candidate: Operator, others: readonly Operator[]): Clash | undefined {
  for (const other of others) {
    if (other.packageName === candidate.packageName) return { candidate, other };
    const api = candidate.provides.find((ours) => other.provides.some((theirs) => isSameApi(ours, theirs)));
    if (api) return { candidate, other, api };
  }
  return undefined;
}

export function needsOf({ bundle, catalog }: Offer): Need[] {
  return bundle.requires.map((requirement) => ({ owner: bundle, requirement, home: catalog }));
}

/** Depth first in order of preference, jumping back over the choices that had no part in a failure. */
export class Search {
  readonly #world: World;
  readonly #providers = new Map<Requirement, Offer[]>();
  #trials = 0;

  constructor(world: World) {
    this.#world = world;
  }

  /** `chosen` with what must be added for these needs. Throws a `TooHardError`. */
  complete(chosen: readonly Offer[], needs: readonly Need[]): Offer[] | DeadEnd {
    const { installed, isMet, meets } = this.#world;
    const bundles = chosen.map(({ bundle }) => bundle);
    const at = needs.findIndex(
      ({ requirement }) => !bundles.some((bundle) => meets(bundle, requirement)) && !isMet(requirement),
    );
    const need = needs[at];
    if (!need) return [...chosen];
    const providers = this.#providersOf(need);
    const culprits = new Set([need.owner]);
    let first: DeadEnd["first"];
    for (const offer of providers) {
      if (++this.#trials > MAX_TRIALS) throw new TooHardError();
      const result =
        clashOf(offer.bundle, [...installed, ...bundles]) ??
        this.complete([...chosen, offer], [...needs.slice(at + 1), ...needsOf(offer)]);
      if (Array.isArray(result)) return result;
      if ("culprits" in result && !result.culprits.has(offer.bundle)) return result;
      for (const culprit of "culprits" in result ? result.culprits : [result.other]) {
        if (culprit !== offer.bundle) culprits.add(culprit);
      }
      first ??= result;
    }
    return { need, providers: providers.length, first, culprits };
  }

  #providersOf({ requirement, home }: Need): Offer[] {
    const { offers, meets } = this.#world;
    const providers =
      this.#providers.get(requirement) ?? offers(home).filter(({ bundle }) => meets(bundle, requirement));
    this.#providers.set(requirement, providers);
    return providers;
  }
}
