import type { HookPhase } from "./hooks.js";
import type { Ref } from "./object.js";
import type { Permission } from "./rbac.js";
import type { Manifest } from "./release.js";

/** An object as a revision applies it. */
export interface PlannedObject extends Omit<Manifest, "lineOf"> {
  /** Someone else made it: the release marks its use of it, and never deletes it. */
  shared?: boolean;
}

/** A Service that the API server calls: a webhook's, a converter's or an APIService's. */
export interface Backend {
  namespace: string;
  name: string;
  port: number;
  path: string;
}

export interface Grant {
  permission: Permission;
  /** Absent for a cluster-wide grant. */
  namespace?: string;
}

/** A step that writes one of the plan's objects, which `index` picks. */
interface OnPlanned {
  object: Ref;
  index: number;
}

export type Task =
  /** The three name what the plan foresaw. Each writes only what differs when it runs, and then awaits health. */
  | ({ action: "create" | "update" | "unchanged" } & OnPlanned)
  /** Applies a role or binding together with what the new version drops from it, which `trim` then takes away. */
  | ({ action: "widen"; field: "rules" | "subjects"; retained: unknown[] } & OnPlanned)
  | ({ action: "trim" } & OnPlanned)
  | ({ action: "run-hook"; phase: HookPhase } & OnPlanned)
  | { action: "confirm-permissions"; object: Ref; grants: Grant[] }
  | { action: "await-answer"; object: Ref; backend: Backend }
  | { action: "delete"; object: Ref }
  /** Withdraws the release's mark from a shared object. */
  | { action: "unshare"; object: Ref }
  /** Gives a shared object that this release made to another release that still uses it. */
  | { action: "hand-over"; object: Ref }
  /** Deletes every object of a CRD, while its operator still runs. */
  | { action: "delete-resources"; object: Ref }
  /** Deletes something that the release did not ship, but that cannot outlive it. */
  | { action: "delete-dependent"; object: Ref; uid: string }
  | { action: "delete-namespace"; object: Ref; withForeignObjects: boolean }
  /** Joins two stages, so that the graph has n + m edges instead of n × m. */
  | { action: "checkpoint"; object?: undefined; title: string }
  | { action: "verify" | "verify-absence"; object?: undefined };

export type Step = Task & { id: string; after: string[] };

export type StepOf<Action extends Step["action"]> = Step & { action: Action };

/** All that a revision needs to run, or to be resumed on another machine. The last step follows every other. */
export interface Plan {
  objects: PlannedObject[];
  steps: Step[];
}
