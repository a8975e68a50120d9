import type { Operation } from "../k8s/hooks.js";
import type { ImageAvailability } from "../k8s/image.js";
import type { OperatingSystem } from "../k8s/operating-system.js";
import { refOf } from "../k8s/object.js";
import { formatPath } from "../primitives/index.js";
import type { FieldPath } from "../primitives/json.js";
import { ReadError } from "../release/cluster-reader.js";
import type { Facts } from "../release/facts.js";
import type { Finding, NotChecked } from "../release/finding.js";
import type { OperatorNeeds } from "../release/need.js";
import { type Manifest, originOf, type Release } from "../release/release.js";
import { isVisible, type Visibility } from "../release/visibility.js";

/** For what is asked about every object of a release, and takes a pass over all of them to answer. */
export function oncePerUpgrade<T extends object>(derive: (upgrade: Upgrade) => T): (upgrade: Upgrade) => T {
  const known = new WeakMap<Upgrade, T>();
  return (upgrade) => {
    const value = known.get(upgrade) ?? derive(upgrade);
    known.set(upgrade, value);
    return value;
  };
}

/** What the user has given pawl to learn about the operator's code. */
export interface Evidence {
  /** The upstream release of the new version. */
  reference?: Release;
  /** Undefined for an image that is no Ansible or Helm operator. Absent if no image may be read. */
  needsOf?: (image: string) => Promise<OperatorNeeds | undefined | ReadError>;
  /** Absent unless registries may be asked. */
  availabilityOf?: (image: string, system: OperatingSystem) => Promise<ImageAvailability>;
}

export interface CheckOptions extends Visibility {
  /** True in `plan`, `apply` and `rollback`, where pawl itself would write. False in `check`. */
  installs: boolean;
  adopt?: boolean;
  /** An upgrade unless given. */
  operation?: Operation;
  /** The user named the release to check against, and the cluster has none of that name. */
  namesAbsentRelease?: boolean;
  /** False if pawl may not stop an old pod to let its successor start. */
  handover?: boolean;
  /** The new code is about to be run, so what no manifest shows is not yet a gap. */
  rehearses?: boolean;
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
