import { withoutValueAt } from "../primitives/index.js";
import { stringAt } from "../primitives/json.js";
import { isKind, JOB } from "./kinds.js";
import type { KubeObject } from "./object.js";

/** What a revision does. Helm's hooks choose by it. */
export type Operation = "install" | "upgrade" | "rollback" | "uninstall" | "forget";

/** Whether the operation ends the release. */
export function endsRelease(operation: Operation | undefined): boolean {
  return operation === "uninstall" || operation === "forget";
}

export type HookPhase = "before" | "during" | "after";

/** A Helm or Argo CD hook, in one vocabulary. */
export interface Hook {
  /** Empty for a hook that pawl never runs: tests, `Skip`, `SyncFail`. */
  runs: { operation: Operation; phase: HookPhase }[];
  deleteBeforeCreation: boolean;
  deleteOnSuccess: boolean;
}

const SYNCS: readonly Operation[] = ["install", "upgrade", "rollback"];
const ARGO_PHASES = new Map<string, HookPhase>([
  ["presync", "before"],
  ["sync", "during"],
  ["postsync", "after"],
]);

function words(object: KubeObject, annotation: string): string[] {
  const text = stringAt(object.metadata.annotations, annotation);
  if (text === undefined) return [];
  return text
    .split(",")
    .map((word) => word.trim().toLowerCase())
    .filter((word) => word !== "");
}

function runsOf(event: string): Hook["runs"] {
  if (/^pre-?delete$/.test(event)) return [{ operation: "uninstall", phase: "before" }];
  if (/^post-?delete$/.test(event)) return [{ operation: "uninstall", phase: "after" }];
  const argoPhase = ARGO_PHASES.get(event);
  if (argoPhase) return SYNCS.map((operation) => ({ operation, phase: argoPhase }));
  return SYNCS.flatMap((operation): Hook["runs"] => {
    if (event === `pre-${operation}`) return [{ operation, phase: "before" }];
    return event === `post-${operation}` ? [{ operation, phase: "after" }] : [];
  });
}

/** A rollback does not run the old version's migration again. */
const MIGRATION: Hook = {
  runs: [
    { operation: "install", phase: "during" },
    { operation: "upgrade", phase: "during" },
  ],
  deleteBeforeCreation: true,
  deleteOnSuccess: false,
};

export const MIGRATION_ANNOTATION = "pawl.dev/migration";

export function isDeclaredMigration(object: KubeObject): boolean {
  return isKind(object, JOB) && object.metadata.annotations?.[MIGRATION_ANNOTATION] === "true";
}

export function hookOf(object: KubeObject): Hook | undefined {
  if (!object.metadata.annotations) return undefined;
  // Argo CD ignores Helm's annotations on an object that has its own.
  const tool = ["argocd.argoproj.io", "helm.sh"].find((prefix) => words(object, `${prefix}/hook`).length > 0);
  if (tool === undefined) return isDeclaredMigration(object) ? MIGRATION : undefined;
  const events = words(object, `${tool}/hook`);
  // Helm 2's way to install a CRD: an ordinary object to pawl, which orders CRDs anyway.
  if (events.includes("crd-install")) return undefined;
  const policies = words(object, `${tool}/hook-delete-policy`).map((policy) => policy.replaceAll("-", ""));
  return {
    runs: events.flatMap(runsOf),
    deleteBeforeCreation: policies.length === 0 || policies.includes("beforehookcreation"),
    deleteOnSuccess: policies.includes("hooksucceeded"),
  };
}

export function hookPhasesOf(object: KubeObject, operation: Operation): HookPhase[] {
  const runs = hookOf(object)?.runs.filter((run) => run.operation === operation) ?? [];
  return [...new Set(runs.map(({ phase }) => phase))];
}

export function isHelmHook(object: KubeObject): boolean {
  return words(object, "helm.sh/hook").length > 0;
}

export function isArgoHook(object: KubeObject): boolean {
  return words(object, "argocd.argoproj.io/hook").length > 0;
}

/** The Argo CD sync wave, or a Helm hook's weight. Both tools read what is not a whole number as 0. */
export function waveOf(object: KubeObject): number {
  const weight = hookOf(object) ? words(object, "helm.sh/hook-weight") : [];
  const [text = "0"] = [...words(object, "argocd.argoproj.io/sync-wave"), ...weight];
  return /^[+-]?\d+$/.test(text) ? Number(text) : 0;
}

/** Whether the object's own annotations ask that it outlive a prune or an uninstall. */
export function asksToBeKept(object: KubeObject, occasion: "prune" | "delete"): boolean {
  return asksHelmToKeep(object) || words(object, "argocd.argoproj.io/sync-options").includes(`${occasion}=false`);
}

export function asksHelmToKeep(object: KubeObject): boolean {
  return words(object, "helm.sh/resource-policy").includes("keep");
}

/** The object as Helm sees it, to which only its own annotation makes a hook. */
export function withOnlyHelmHooks(object: KubeObject): KubeObject {
  const foreign = ["argocd.argoproj.io/hook", MIGRATION_ANNOTATION].filter((key) => object.metadata.annotations?.[key]);
  return foreign.reduce((rest, key) => withoutValueAt(rest, ["metadata", "annotations", key]), object);
}
