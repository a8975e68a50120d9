import { guessPlural } from "../k8s/kinds.js";
import { groupOf, type KubeObject, type TypeRef } from "../k8s/object.js";
import type { Permission } from "../k8s/rbac.js";
import type { Origin } from "../primitives/index.js";

/** Why a need is not sure. */
export interface Guard {
  /**
   * - `state`: the operator decides from what it finds at run time, such as pending migrations. No user can switch
   *   that off.
   * - `setting`: only if a custom resource or the environment asks for it.
   * - `lifecycle`: only to change, remove or recover something, which may never happen.
   * - `tolerated`: the operator carries on if it is refused.
   */
  kind: "state" | "setting" | "lifecycle" | "tolerated";
  /** Completes a sentence: "when pending.stdout != '0'", "if the object exists". */
  text: string;
  /** The settings that were read are known to skip it. */
  avoided?: boolean;
}

/** Calls that an operator makes to the API server. */
export interface Need {
  /** Only the group and the kind matter to RBAC. */
  type: TypeRef;
  subresource?: string;
  verbs: readonly string[];
  /** A sure need arises whenever the custom resource is reconciled. */
  certainty: "sure" | "optional";
  /** Present exactly when the need is optional. */
  guard?: Guard;
  /** Only if it is fixed. Otherwise it is chosen at run time, and is nearly always the custom resource's own. */
  namespace?: string;
  /** Only if it is fixed. Otherwise a rule with `resourceNames` may or may not cover the need. */
  name?: string;
  /** What makes the call: `task "Run the migration"`. */
  reason: string;
  origin: Origin;
}

/** A call whose target is known only at run time, or a part of the operator that could not be read. */
export interface Undecided {
  what: string;
  why: string;
  origin: Origin;
}

/** One permission in a role. */
export interface Delegated {
  permission: Permission;
  /** It is limited to a name that is chosen at run time. */
  anyName?: boolean;
  guard?: Guard;
}

/** A role or a binding that an operator writes, and whose permissions it must therefore hold itself. */
export interface Delegation {
  type: TypeRef;
  /** Only if it is fixed. */
  namespace?: string;
  /** The role that is written or bound, with its name as the authorizer sees it. */
  role: { kind: string; name?: string; anyName?: boolean };
  permissions: Delegated[];
  /** It may grant more than `permissions`. */
  isPartial: boolean;
  /** It binds a role that the operator does not write, so `permissions` is empty. */
  isForeign?: boolean;
  guard?: Guard;
  reason: string;
  origin: Origin;
}

/** What it takes to reconcile one custom resource. */
export interface Needs {
  needs: Need[];
  delegations: Delegation[];
  undecided: Undecided[];
}

/** Its own needs are those for a custom resource of each kind that sets nothing. */
export interface OperatorNeeds extends Needs {
  operatorType: "ansible" | "helm";
  /** The kinds that it reconciles. */
  watched: TypeRef[];
  /** Whether a watch takes this custom resource, by its kind and its labels. */
  selects(resource: KubeObject): boolean;
  /** For a custom resource that has its CRD's defaults filled in. */
  needsFor(resource: KubeObject): Promise<Needs>;
}

const UNNAMED_VERBS = new Set(["list", "watch", "deletecollection"]);

/** One permission for each verb. */
export function permissionsOfNeed(need: Need, plural = guessPlural(need.type.kind)): Permission[] {
  const group = groupOf(need.type.apiVersion);
  const resource = need.subresource ? `${plural}/${need.subresource}` : plural;
  return need.verbs.map((verb) => {
    // The authorizer sees a name only when the URL has one.
    const unnamed = UNNAMED_VERBS.has(verb) || (verb === "create" && !need.subresource);
    return { verb, group, resource, ...(need.name === undefined || unnamed ? {} : { name: need.name }) };
  });
}
