import { keyOf, type ObjectKey } from "../../../core/k8s/object.js";
import { InputError, listed } from "../../../core/primitives/index.js";
import type { Payload } from "../../../inputs/sources/payload/payload.js";
import { capabilitiesIn } from "../../../inputs/sources/payload/payload-source.js";
import { capabilitiesOf, isDeletion, isEnabled } from "../../../inputs/sources/payload/selection.js";
import type { VersionSpec } from "./spec.js";

/** OpenShift's baseline sets. Each holds those before it. */
const ADDED_IN: Readonly<Record<string, readonly string[]>> = {
  None: [],
  "v4.11": ["baremetal", "MachineAPI", "marketplace", "openshift-samples"],
  "v4.12": ["Console", "CSISnapshot", "Insights", "Storage"],
  "v4.13": ["NodeTuning"],
  "v4.14": ["Build", "DeploymentConfig", "ImageRegistry"],
  "v4.15": ["CloudCredential", "OperatorLifecycleManager"],
  "v4.16": ["CloudControllerManager", "Ingress"],
  "v4.17": [],
  "v4.18": ["OperatorLifecycleManagerV1"],
};
const SETS = Object.keys(ADDED_IN);

export function validateBaseline({ baseline }: VersionSpec): void {
  if (baseline === "vCurrent" || SETS.includes(baseline)) return;
  throw new InputError(`spec.capabilities.baselineCapabilitySet must be one of ${listed(["vCurrent", ...SETS], 20)}`);
}

export interface Capabilities {
  known: string[];
  enabled: string[];
  /** Enabled, though the spec does not ask for them. */
  implicit: string[];
}

/** A capability is never disabled again, and one that an installed object has come to need is enabled. */
export function capabilitiesFor(
  payload: Payload,
  spec: Pick<VersionSpec, "baseline" | "additionalCapabilities">,
  before: { enabled: readonly string[]; installed: ReadonlySet<ObjectKey> },
): Capabilities {
  const known = capabilitiesIn(payload);
  const sets = SETS.slice(0, SETS.indexOf(spec.baseline) + 1);
  const baseline = spec.baseline === "vCurrent" ? known : sets.flatMap((set) => ADDED_IN[set] ?? []);
  const asked = [...baseline, ...spec.additionalCapabilities].filter((name) => known.includes(name));
  const capabilities = [...asked, ...before.enabled];
  const objects = payload.manifests.filter((manifest) => !isDeletion(manifest)).map(({ object }) => object);
  const covered = new Set(objects.filter((object) => isEnabled(object, { capabilities })).map(keyOf));
  const stranded = objects.filter((object) => before.installed.has(keyOf(object)) && !covered.has(keyOf(object)));
  const enabled = [...new Set([...capabilities, ...stranded.flatMap(capabilitiesOf)])].sort();
  return { known, enabled, implicit: enabled.filter((name) => known.includes(name) && !asked.includes(name)) };
}
