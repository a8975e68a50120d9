import { isBuiltIn, isKind, CONFIG_MAP, SECRET } from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { keyOf, refOf } from "../k8s/object.js";
import { referencesOfPod } from "../k8s/pod-requirements.js";
import { jsonEqual, valueAt } from "../primitives/json.js";
import type { Snapshot } from "./changes.js";
import { isPodOf, workloadOfPod } from "./workloads.js";

function revisionOf({ metadata: { labels } }: KubeObject): string | undefined {
  return labels?.["controller-revision-hash"] ?? labels?.["pod-template-hash"];
}

function settingsOf(pod: KubeObject, release: readonly KubeObject[]): Ref[] {
  return [...referencesOfPod(pod), ...release.map(refOf)].filter(
    (ref) => isKind(ref, CONFIG_MAP, SECRET) || !isBuiltIn(ref),
  );
}

/** What an upgrade means for the pods that it leaves running. */
export class Survivors {
  readonly #before: Snapshot;
  readonly #after: Snapshot;
  readonly #release: readonly KubeObject[];

  /** What `after` must hold. `release` has both versions' objects. */
  static refsFor(workloads: readonly KubeObject[], release: readonly KubeObject[]): Ref[] {
    const refs = workloads.flatMap((workload) => [refOf(workload), ...settingsOf(workload, release)]);
    return [...new Map(refs.map((ref) => [keyOf(ref), ref])).values()];
  }

  constructor(before: Snapshot, after: Snapshot, release: readonly KubeObject[]) {
    this.#before = before;
    this.#after = after;
    this.#release = release;
  }

  #differs(ref: Ref, ...path: string[]): boolean {
    return !jsonEqual(valueAt(this.#before.get(keyOf(ref)), ...path), valueAt(this.#after.get(keyOf(ref)), ...path));
  }

  /** Whether it has the old template, as with `OnDelete`, a partition or a paused Deployment. */
  isOutdated(pod: KubeObject): boolean {
    const workload = workloadOfPod(pod);
    if (!workload || !this.#differs(workload, "spec", "template")) return false;
    return [...this.#before.values()].some((old) => isPodOf(old, [workload]) && revisionOf(old) === revisionOf(pod));
  }

  /** Whether something has changed that it mounts, or that its release has for it to read. */
  hasNewSettings(pod: KubeObject): boolean {
    const workload = workloadOfPod(pod);
    return settingsOf((workload && this.#after.get(keyOf(workload))) ?? pod, this.#release).some((ref) =>
      ["data", "binaryData", "spec"].some((field) => this.#differs(ref, field)),
    );
  }
}
