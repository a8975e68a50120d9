import type { Operation } from "../k8s/hooks.js";
import type { ObjectKey, Ref } from "../k8s/object.js";
import type { Facts } from "../release/facts.js";
import type { Edit } from "../release/mapping.js";
import type { Release } from "../release/release.js";
import type { Dependent, Task } from "../release/step.js";

/** A CRD whose objects must leave a stored version. */
export interface Migration {
  crd: Ref;
  /** The version into which the old converter first brings every object, where there is one. */
  convertedTo?: string;
  /** The version into which pawl itself then rewrites them. Absent if the converter's work is enough. */
  rewrittenTo?: string;
  /** The new CRD stores yet another version, so that no object can be written until its converter runs. */
  needsNewConverter?: boolean;
  edits: Edit[];
}

/** What `--repair` is to fix. */
export interface Repairs {
  /** Objects to delete and make anew. */
  recreate: ReadonlySet<ObjectKey>;
  migrations: readonly Migration[];
  /** What the workloads that are to be removed own, other than their pods. */
  dependents: ReadonlyMap<ObjectKey, Dependent[]>;
}

export const NO_REPAIRS: Repairs = { recreate: new Set(), migrations: [], dependents: new Map() };

/** A Helm release that is being adopted. */
export interface HelmRecord {
  helmRelease: string;
  newest: Ref;
}

export interface PlanInput {
  release: Release;
  facts: Facts;
  operation: Operation;
  /** False where only drift is corrected, which is no occasion for hooks. */
  runsHooks: boolean;
  /** Present with `--adopt`. */
  adoption?: { helmRecords: readonly HelmRecord[] };
  repairs?: Repairs;
  /** What a repair that was given up has yet to give an owner again. */
  reattachments?: readonly Task[];
  /** CRDs whose objects may lose fields, since the user waived the finding that says so. */
  atRisk?: readonly Ref[];
}
