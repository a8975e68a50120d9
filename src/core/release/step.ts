import type { HookPhase } from "../k8s/hooks.js";
import type { ObjectKey, OwnerReference, Ref } from "../k8s/object.js";
import type { Grant } from "../k8s/rbac.js";
import type { JsonObject } from "../primitives/json.js";
import type { Edit } from "./mapping.js";
import type { PayloadInfo } from "./payload.js";
import type { Manifest } from "./release.js";

/** An object as a revision applies it. */
export interface PlannedObject extends Omit<Manifest, "lineOf"> {
  /** Someone else made it: the release marks its use of it, and never deletes it. */
  shared?: boolean;
  /** Pawl's own, for the length of a repair. It is no part of the release. */
  temporary?: boolean;
}

/** A Service that the API server calls: a webhook's, a converter's or an APIService's. */
export interface Backend {
  namespace: string;
  name: string;
  port: number;
  path: string;
}

/** A grant that shows, once the authorizer allows it, that a role and a binding are in force. */
export interface Probe extends Grant {
  through?: ObjectKey[];
}

/** A step that writes one of the plan's objects, which `index` picks. */
interface OnPlanned {
  object: Ref;
  index: number;
}

interface Scale {
  /** The count of the workload that this one replaces, where the manifest leaves that to an autoscaler. */
  replicas?: number;
}

export type Task =
  /** The three name what the plan foresaw. Each writes only what differs when it runs, and then awaits health. */
  | ({ action: "create" | "update" | "unchanged" } & OnPlanned & Scale)
  /** Applies a role or binding together with what the new version drops from it, which `trim` then takes away. */
  | ({ action: "widen"; field: "rules" | "subjects"; retained: unknown[] } & OnPlanned)
  | ({ action: "trim" } & OnPlanned)
  | ({ action: "run-hook"; phase: HookPhase } & OnPlanned)
  /** Gives a Job its time to live, which was held back until its result was on record. */
  | ({ action: "expire" } & OnPlanned)
  | { action: "confirm-permissions"; object: Ref; grants: Probe[] }
  | { action: "await-answer"; object: Ref; backend: Backend }
  /** Holds again the fields that a restore from backup gave to another manager. */
  | { action: "reclaim"; object: Ref; fields: JsonObject }
  /** Notes on a Secret that stays what may need it. */
  | { action: "mark-needed"; object: Ref; neededBy: string }
  /** Saves a copy of an object whose data the plan overwrites. */
  | { action: "save"; object: Ref }
  | AdoptionTask
  | RepairTask
  | MigrationTask
  | TeardownTask
  /** Joins two stages, so that the graph has n + m edges instead of n × m. */
  | {
      action: "checkpoint";
      object?: undefined;
      title: string;
      /** It is also passed once these steps have all sent their writes, and one has gone on waiting for some time. */
      orOnceStalled?: string[];
    }
  | { action: "verify" | "verify-absence"; object?: undefined };

type AdoptionTask =
  /** Labels another installer's object as the release's, and takes over its fields. */
  | { action: "adopt"; object: Ref; uid: string }
  /** `object` is the newest of the objects in which Helm keeps the record. */
  | { action: "save-helm-record" | "retire-helm-record"; object: Ref; helmRelease: string }
  /** Stores the release as Helm would have. */
  | { action: "write-helm-record"; object: Ref; serverSide: boolean }
  /** Takes the release's labels off an object, and gives its fields to `heir`. */
  | { action: "disown"; object: Ref; heir?: Heir };

/** The installer that a release is handed to: its field manager, and the marks by which it knows the object. */
export interface Heir {
  manager: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

type RepairTask =
  /** Deletes an object so that it can be recreated. What it owns, other than its pods, lives on. */
  | { action: "remove"; object: Ref; uid: string; dependents: Ref[]; pods?: OrphanedPods }
  /** Makes the new object the owner of what the removed one owned. */
  | { action: "reattach"; object: Ref; dependents: Dependent[] }
  | { action: "stop"; object: Ref }
  /** Without `replicas`, the manifest has set the count. */
  | { action: "start"; object: Ref; replicas?: number };

/** An owned object, with the terms on which it is owned. */
export type Dependent = Ref & Pick<OwnerReference, "controller" | "blockOwnerDeletion">;

/** What becomes of the pods of a removed StatefulSet. */
export interface OrphanedPods {
  selector: unknown;
  /** The new StatefulSet can take them over as they run. */
  stay: boolean;
}

/** `object` is a CRD, and `storage` the version that its objects move to. */
type MigrationTask =
  | { action: "save-resources" | "tidy-resources"; object: Ref }
  /** With `lasting`, the CRD is about to serve only those API versions. */
  | { action: "update-owner-references"; object: Ref; lasting?: string[] }
  /** Serves the old versions and `storage`, and stores that. Without `index`, the CRD's own converter does the work. */
  | { action: "move-storage"; object: Ref; storage: string; index?: number }
  | { action: "rewrite-resources"; object: Ref; storage: string; index?: number; edits?: Edit[] }
  | { action: "trim-stored-versions"; object: Ref; storage: string };

type TeardownTask =
  /** Without `withData`, no claim goes with the object. One that another release uses is handed over instead. */
  | { action: "delete"; object: Ref; withData?: boolean }
  /** Takes the owners that are about to go off an object that stays. */
  | { action: "detach"; object: Ref; owners: string[] }
  /** Sees a dependent of deleted custom resources gone, which nothing would collect once their CRD has gone too. */
  | { action: "collect"; object: Ref; uid: string }
  /** Withdraws the release's mark from a shared object. */
  | { action: "unshare"; object: Ref }
  /** Both end when a CRD has no objects, and run while its operator still does. Only the first deletes any. */
  | { action: "delete-resources" | "await-no-resources"; object: Ref }
  /** Deletes something that the release did not ship, but that cannot outlive it. */
  | { action: "delete-dependent"; object: Ref; uid: string };

export type Step = Task & {
  id: string;
  after: string[];
  /** Steps that only have to have sent their write before this one starts. What they wait for is awaited later. */
  afterWriteOf?: string[];
  /** Why an older version may no longer work once this step has begun. */
  noReturn?: string;
};

export type StepOf<Action extends Step["action"]> = Step & { action: Action };

/** All that a revision needs to run, or to be resumed on another machine. The last step follows every other. */
export interface Plan {
  objects: PlannedObject[];
  steps: Step[];
  payload?: PayloadInfo;
}
