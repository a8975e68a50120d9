import { selectorMatches } from "../../../core/k8s/label-selector.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { listed } from "../../../core/primitives/index.js";
import { objectAt, stringAt, stringsAt } from "../../../core/primitives/json.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { writeStatus } from "../status.js";
import { namespaceOf, RESYNC_MS } from "./api.js";
import { GROUPS, listIn, NAMESPACES } from "./views.js";

/** What a namespace's OperatorGroup says about the operators in it. */
export interface Scope {
  group: string;
  /** `[""]` is all namespaces. */
  targets: string[];
  /** Whose permissions limit the install. */
  account?: string;
}

export interface Obstacle {
  reason: string;
  message: string;
}

function selectorOf(group: KubeObject): unknown {
  const selector = objectAt(group, "spec", "selector");
  const isEmpty = Object.values(selector ?? {}).every((part) => Object.keys(part ?? {}).length === 0);
  return isEmpty ? undefined : selector;
}

async function targetsOf(group: KubeObject, { informer, signal }: Context): Promise<string[]> {
  const named = stringsAt(group, "spec", "targetNamespaces");
  if (named.length > 0) return [...new Set(named)].sort();
  const selector = selectorOf(group);
  if (!selector) return [""];
  return (await informer(NAMESPACES).list(signal))
    .filter(({ metadata }) => !metadata.deletionTimestamp && selectorMatches(selector, metadata.labels))
    .map(({ metadata }) => metadata.name)
    .sort();
}

export async function scopeIn(namespace: string, context: Context): Promise<Scope | Obstacle> {
  const groups = await listIn(context, GROUPS, namespace);
  const [group] = groups;
  if (!group)
    return { reason: "NoOperatorGroup", message: `The namespace ${namespace} has no OperatorGroup. Create one.` };
  if (groups.length > 1) {
    const names = listed(groups.map(({ metadata }) => metadata.name));
    return {
      reason: "TooManyOperatorGroups",
      message: `The namespace ${namespace} has the OperatorGroups ${names}. Keep one.`,
    };
  }
  const targets = await targetsOf(group, context);
  const { name } = group.metadata;
  if (targets.length === 0)
    return { reason: "NoTargetNamespaces", message: `The selector of the OperatorGroup ${name} matches no namespace.` };
  return { group: name, targets, account: stringAt(group, "spec", "serviceAccountName") || undefined };
}

/** Its status changes with its targets, which tells the other controllers. */
export const operatorGroupController: Task = controller({
  resource: GROUPS,
  watches: [{ selection: NAMESPACES, affects: (_, group) => selectorOf(group) !== undefined }],
  resyncMs: RESYNC_MS,
  async reconcile(group, context) {
    const namespaces = await targetsOf(group, context);
    const namespace = namespaceOf(group);
    const name = stringAt(group, "spec", "serviceAccountName");
    const serviceAccountRef = name ? { apiVersion: "v1", kind: "ServiceAccount", namespace, name } : undefined;
    await writeStatus(context.cluster, group, () => ({ namespaces, serviceAccountRef }), "lastUpdated");
  },
});
