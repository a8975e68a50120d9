import { parseImage } from "../../../core/k8s/image.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { booleanAt, objectsAt, stringAt, stringsAt } from "../../../core/primitives/json.js";
import type { VersionStatus } from "../../../core/release/cluster-version.js";
import type { Override } from "../../../inputs/sources/payload/selection.js";

export interface VersionSpec {
  clusterId?: string;
  channel?: string;
  upstream?: string;
  desired: { version?: string; image?: string; force: boolean };
  baseline: string;
  additionalCapabilities: string[];
  unmanaged: Override[];
  signatureStores: string[];
}

export function specOf({ spec }: KubeObject): VersionSpec {
  const text = (...path: string[]): string | undefined => stringAt(spec, ...path)?.trim() || undefined;
  const unmanaged = objectsAt(spec, "overrides").filter((override) => override.unmanaged === true);
  return {
    clusterId: text("clusterID"),
    channel: text("channel"),
    upstream: text("upstream"),
    desired: {
      version: text("desiredUpdate", "version"),
      image: text("desiredUpdate", "image"),
      force: booleanAt(spec, "desiredUpdate", "force") ?? false,
    },
    baseline: text("capabilities", "baselineCapabilitySet") ?? "vCurrent",
    additionalCapabilities: stringsAt(spec, "capabilities", "additionalEnabledCapabilities"),
    unmanaged: unmanaged.map((override) => ({
      group: stringAt(override, "group") ?? "",
      kind: stringAt(override, "kind") ?? "",
      namespace: stringAt(override, "namespace"),
      name: stringAt(override, "name") ?? "",
    })),
    signatureStores: objectsAt(spec, "signatureStores").flatMap((store) => stringAt(store, "url") ?? []),
  };
}

export interface Target {
  image: string;
  /** What the payload must turn out to be. */
  version?: string;
  force: boolean;
}

/** Undefined if the spec asks for no update. A version alone is looked up among those that the status knows. */
export function targetOf({ desired }: VersionSpec, status: VersionStatus): Target | undefined {
  const { version, image, force } = desired;
  if (image !== undefined) {
    parseImage(image);
    return { image, version, force };
  }
  if (version === undefined) return undefined;
  const conditional = (status.conditionalUpdates ?? []).map(({ release }) => release);
  const known = [...status.history.slice(0, 1), ...(status.availableUpdates ?? []), ...conditional, ...status.history];
  const found = known.find((release) => release.version === version);
  if (found) return { image: found.image, version, force };
  throw new InputError(
    `spec.desiredUpdate.version ${version} is neither an available update nor in the history; give its image too`,
  );
}
