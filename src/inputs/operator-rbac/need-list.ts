import { isKnownClusterScoped } from "../../core/k8s/kinds.js";
import { groupKindOf, type TypeRef } from "../../core/k8s/object.js";
import { InputError, type Origin } from "../../core/primitives/index.js";
import type { Need, Needs, Undecided } from "../../core/release/need.js";
import { Unreadable } from "./budget.js";
import { Delegations } from "./delegations.js";
import { HOLES, knownText } from "./partial-value.js";
import { oneLine, strongest, type Uncertainty, weightOf } from "./uncertainty.js";

/** What makes a call, and where. */
export interface Site {
  reason: string;
  origin: Origin;
  uncertainty?: Uncertainty;
}

export interface Target {
  type: TypeRef;
  subresource?: string;
  name?: string;
  namespace?: string;
}

export const IF_EXISTS: Uncertainty = { kind: "lifecycle", text: "if the object exists" };
export const IF_CHANGED: Uncertainty = { kind: "lifecycle", text: "if the object has to change" };
export const TO_NOTICE_CHANGES: Uncertainty = {
  kind: "tolerated",
  text: "to notice changes to the objects that it made",
};

/** With the holes in its name, which are likely to be filled alike wherever the same name is written. */
function objectKeyOf({ type, name }: Target): string {
  return `${groupKindOf(type)} ${name}`;
}

/** Gathers needs. A call that is reached in several ways is listed once, with the least of their uncertainties. */
export class NeedList {
  readonly delegations = new Delegations();
  readonly #calls = new Map<string, { target: Target; verb: string; site: Site; object: string }>();
  readonly #undecided = new Map<string, Undecided>();
  readonly #shortLived = new Set<string>();

  add(
    site: Site,
    written: Target,
    verbs: readonly string[],
    ...uncertainties: readonly (Uncertainty | undefined)[]
  ): void {
    const { type, subresource } = written;
    const name = knownText(written.name);
    const namespace = isKnownClusterScoped(type) ? undefined : knownText(written.namespace);
    const target = {
      type,
      ...(subresource && { subresource }),
      ...(name && { name }),
      ...(namespace && { namespace }),
    };
    const uncertainty = strongest(site.uncertainty, ...uncertainties);
    for (const verb of verbs) {
      const key = JSON.stringify([site.origin, groupKindOf(type), subresource, name, namespace, verb]);
      const earlier = this.#calls.get(key);
      if (earlier && weightOf(earlier.site.uncertainty) <= weightOf(uncertainty)) continue;
      this.#calls.set(key, { target, verb, site: { ...site, uncertainty }, object: objectKeyOf(written) });
    }
  }

  /** An object that each reconcile deletes is never there to be changed. */
  markShortLived(target: Target): void {
    this.#shortLived.add(objectKeyOf(target));
  }

  leaveOpen({ reason, origin }: Site, why: string): void {
    this.#undecided.set(JSON.stringify([origin, why]), { what: reason, why: why.replace(HOLES, "*"), origin });
  }

  /** Throws the error again unless the operator's files are its cause. */
  leaveUnread(site: Site, error: unknown): void {
    if (!(error instanceof Unreadable || error instanceof InputError)) throw error;
    this.leaveOpen(site, error instanceof Unreadable ? oneLine(error.message) : error.message);
  }

  /** What cannot be read is listed as undecided, and hides nothing else. */
  attempt(site: Site, read: () => void): void {
    try {
      read();
    } catch (error) {
      this.leaveUnread(site, error);
    }
  }

  result(): Needs {
    const needs = new Map<string, Need>();
    for (const { target, verb, site, object } of this.#calls.values()) {
      const { reason, origin } = site;
      const changesNothing = ["patch", "update"].includes(verb) && this.#shortLived.has(object);
      const guard = strongest(site.uncertainty, changesNothing ? IF_EXISTS : undefined);
      const key = JSON.stringify([target, origin, guard]);
      const verbs = [...(needs.get(key)?.verbs ?? []), verb];
      needs.set(key, {
        ...target,
        verbs,
        certainty: guard ? "optional" : "sure",
        ...(guard && { guard }),
        reason,
        origin,
      });
    }
    return {
      needs: [...needs.values()],
      delegations: this.delegations.result(),
      undecided: [...this.#undecided.values()],
    };
  }
}
