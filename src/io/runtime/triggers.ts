import { isKind } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Context } from "./context.js";
import type { ControllerSpec } from "./controller.js";
import { type Change, cacheKey } from "./informer.js";
import { controllerOf } from "./owners.js";

function intentOf({ metadata }: KubeObject): unknown {
  const { generation, resourceVersion, labels, annotations, finalizers, ownerReferences, deletionTimestamp } = metadata;
  return {
    version: generation ?? resourceVersion,
    labels,
    annotations,
    finalizers,
    ownerReferences,
    deletionTimestamp,
  };
}

/** Both states count: an object that leaves its owner or a selector concerns the resource that it left. */
function statesOf({ before, after }: Change): KubeObject[] {
  return [before, after].filter((object) => object !== undefined);
}

/** Calls `enqueue` with the key of each resource that a change in the cluster concerns. */
export function connectTriggers<T extends KubeObject>(
  spec: ControllerSpec<T>,
  context: Context,
  enqueue: (key: string) => void,
): void {
  const { informer } = context;
  const resources = informer<T>(spec.resource);
  const wake = (affects: (resource: T) => boolean): void => {
    for (const resource of resources.known()) if (affects(resource)) enqueue(cacheKey(resource.metadata));
  };
  spec.onStart?.(wake, context);
  resources.subscribe(({ before, after }) => {
    // A failure that is written to the status would otherwise bring its own retry, with no backoff.
    if (before && after && jsonEqual(intentOf(before), intentOf(after))) return;
    const resource = after ?? before;
    if (resource) enqueue(cacheKey(resource.metadata));
  });

  for (const selection of spec.owns ?? []) {
    informer(selection).subscribe((change) => {
      for (const object of statesOf(change)) {
        const owner = controllerOf(object);
        if (!owner || !isKind(owner, spec.resource)) continue;
        // A reference does not tell whether the owner has a namespace.
        const names = [{ namespace: object.metadata.namespace, name: owner.name }, { name: owner.name }];
        for (const name of names) if (resources.peek(name)) enqueue(cacheKey(name));
      }
    });
  }

  for (const watch of spec.watches ?? []) {
    informer(watch.selection).subscribe((change) => {
      wake((resource) => statesOf(change).some((object) => watch.affects?.(object, resource) ?? true));
    });
  }
}
