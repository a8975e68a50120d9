import type { KubeObject, ObjectKey } from "../k8s/object.js";
import type { Finding } from "./finding.js";
import type { Manifest, Release } from "./release.js";

/** How another tool than pawl would upgrade a release. A check judges that, and not what pawl would do. */
export interface UpgradeMethod {
  /** The tool in a sentence: `Helm`. */
  title: string;
  /** Completes "Checked for": `helm upgrade, with server-side apply`. */
  description: string;
  /** What becomes of a chart's `crds/`. `create` adds those that are absent, and leaves the others. */
  crds: "skip" | "create" | "apply";
  /** A setting that makes it apply them, as a sentence. */
  crdsAdvice?: string;
  /** Present if it uses server-side apply. Otherwise it patches what differs from the last version. */
  serverSide?: { manager: string; forcesConflicts: boolean };
  /** The object without the annotations that mean something only to other tools. */
  asSeen?(object: KubeObject): KubeObject;
  /** The object with the labels and annotations that it adds. */
  marked?(object: KubeObject): KubeObject;
  /** Whether it deletes and recreates an object whose immutable field changes. */
  recreates?(object: KubeObject): boolean;
  /** The server only warns it of an unknown field or a repeated list key. */
  isLenient?: boolean;
  /** It resolves every kind before its first write, so no CRD of the same upgrade can supply one. */
  needsKindsFirst?: boolean;
  /** It renders a chart with no cluster, as revision 1 of a first install. */
  onlyTemplates?: boolean;
  /** The revision that the upgrade would become. */
  revision?: number;
  /** The objects of its stored manifest. It deletes those that the new version lacks. */
  stored?: ReadonlyMap<ObjectKey, KubeObject>;
  /** The annotation that keeps it from deleting an object, as `KEY=VALUE`. Helm's unless given. */
  keepAnnotation?: string;
  /** The commands without which it refuses to take over an object that is not in `stored`. */
  howToImport?: (live: KubeObject) => string[];
  /** Why it would refuse the upgrade whatever the objects hold. */
  refusals?(release: Release, live: ReadonlyMap<ObjectKey, KubeObject>): Promise<Omit<Finding, "rule">[]>;
}

/** An object of a chart's `crds/` that the upgrade leaves as the cluster has it. */
export interface SkippedCrd {
  manifest: Manifest;
  live: KubeObject | undefined;
}

export function keepAnnotationOf(method: UpgradeMethod | undefined): string {
  return method?.keepAnnotation ?? "helm.sh/resource-policy=keep";
}
