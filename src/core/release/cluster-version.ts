import { type Condition, storedConditions } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { objectAt, objectsAt } from "../primitives/json.js";
import type { Wait } from "./events.js";

/** A cluster has one ClusterVersion. */
export const CLUSTER_VERSION_NAME = "version";

/** A payload, as a graph or a status names it. */
export interface ReleaseRef {
  version: string;
  image: string;
  url?: string;
  channels?: string[];
}

export interface HistoryEntry {
  state: "Partial" | "Completed";
  startedTime: string;
  /** Also set when the target is abandoned. */
  completionTime?: string;
  version: string;
  image: string;
  verified: boolean;
  /** In words, what `force` waived and which risks the graph named. */
  acceptedRisks?: string;
  /** What a tag meant when the update was forced. */
  digest?: string;
  /** The rules that `force` waived. They stay waived for as long as this version is applied. */
  waivedRules?: string[];
}

export interface Risk {
  name: string;
  url: string;
  message: string;
  matchingRules: { type: string; promql?: { promql: string } }[];
}

export interface ConditionalUpdate {
  release: ReleaseRef;
  risks: Risk[];
  conditions: Condition[];
}

export interface StuckManifest extends Omit<Wait, "log"> {
  since: string;
}

/** OpenShift's fields, and `appliedHash`, `progress` and `stuckManifests`, which are pawl's. */
export interface VersionStatus {
  observedGeneration?: number;
  desired?: ReleaseRef;
  versionHash?: string;
  /** The `versionHash` that was last fully applied. Capabilities and overrides change that within one version. */
  appliedHash?: string;
  capabilities?: { enabledCapabilities?: string[]; knownCapabilities?: string[] };
  availableUpdates?: ReleaseRef[];
  conditionalUpdates?: ConditionalUpdate[];
  conditions: Condition[];
  /** Newest first. */
  history: HistoryEntry[];
  /** Of the newest entry of the history. */
  progress?: { revision: number; done: number; total: number; percent: number };
  stuckManifests?: StuckManifest[];
}

export function versionStatusOf(clusterVersion: KubeObject): VersionStatus {
  return {
    ...objectAt(clusterVersion, "status"),
    conditions: storedConditions(clusterVersion),
    history: objectsAt(clusterVersion, "status", "history") as unknown as HistoryEntry[],
  };
}
