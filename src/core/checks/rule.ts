import { refOf } from "../k8s/object.js";
import { formatPath } from "../primitives/field-path.js";
import type { FieldPath } from "../primitives/json.js";
import type { Evidence } from "../release/evidence.js";
import type { Facts } from "../release/facts.js";
import type { Finding, NotChecked } from "../release/finding.js";
import { type Manifest, originOf, type Release } from "../release/release.js";
import { isVisible, type Visibility } from "../release/visibility.js";

export interface CheckOptions extends Visibility {
  /** True in `plan`, `apply` and `rollback`, where pawl itself would write. False in `check`. */
  installs: boolean;
  adopt?: boolean;
  isRollback?: boolean;
  /** The user named the release to check against, and the cluster has none of that name. */
  namesAbsentRelease?: boolean;
  /** False if pawl may not stop an old pod to let its successor start. */
  handover?: boolean;
  /** Pawl serves OLM's API itself, so a ClusterServiceVersion does not mean that OLM is at work. */
  replacesOlm?: boolean;
}

/** A placed release, and what it would be applied over. */
export interface Upgrade {
  release: Release;
  facts: Facts;
  options: CheckOptions;
  evidence?: Evidence;
}

/** A finding, before the rule's name is put on it. */
export type Found = Omit<Finding, "rule">;

export interface Rule {
  /** Also the name of its source file and of its page in the manual. */
  name: string;
  /** One line: what it finds. */
  summary: string;
  /** `earlier` holds the findings of the rules before it. A rule that lacks facts yields what it could not check. */
  check(
    upgrade: Upgrade,
    earlier: readonly Finding[],
  ): Iterable<Found | NotChecked> | AsyncIterable<Found | NotChecked>;
}

/** Whether a finding may quote what the cluster holds in this namespace. OLM's API shows findings in the release's. */
export function mayQuoteFrom(namespace: string | undefined, { facts, options }: Upgrade): boolean {
  return isVisible(namespace, options.replacesOlm ? { visibleNamespaces: [facts.id.namespace] } : options);
}

/** The part of a finding that says where it is. */
export function placeOf(manifest: Manifest, path: FieldPath = []): Pick<Finding, "object" | "path" | "origin"> {
  return {
    object: refOf(manifest.object),
    ...(path.length > 0 ? { path: formatPath(path) } : {}),
    origin: originOf(manifest, path),
  };
}
