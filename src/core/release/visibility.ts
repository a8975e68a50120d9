import type { Ref } from "../k8s/object.js";
import { isBinding, isRole } from "../k8s/rbac.js";
import type { Finished, Progress, Wait } from "./events.js";

export interface Visibility {
  /**
   * For findings that go into a status, an event or another's log. Of the cluster's objects, only those in these
   * namespaces have their values quoted. Absent, the reader is whoever read the objects, and sees them all.
   */
  visibleNamespaces?: readonly string[];
}

export function isVisible(namespace: string | undefined, { visibleNamespaces }: Visibility): boolean {
  return visibleNamespaces?.some((name) => name === namespace) ?? true;
}

/** A release may grant permissions in any namespace, and the reason why that fails is about its own manifest. */
function isElsewhere(object: Ref, releaseNamespace: string): boolean {
  return (
    object.namespace !== undefined && object.namespace !== releaseNamespace && !isRole(object) && !isBinding(object)
  );
}

/** A server's or a controller's words about an object may quote any of its values. */
function waitSeenFrom(releaseNamespace: string, wait: Wait): Wait {
  if (!isElsewhere(wait.object, releaseNamespace)) return wait;
  const { log: _, ...rest } = wait;
  return { ...rest, reason: `the reason is not shown here, since the object is in ${wait.object.namespace}` };
}

export function progressSeenFrom(releaseNamespace: string, progress: Progress): Progress {
  return { ...progress, waitingOn: progress.waitingOn.map((wait) => waitSeenFrom(releaseNamespace, wait)) };
}

export function outcomeSeenFrom<T extends Finished>(releaseNamespace: string, finished: T): T {
  const failures = finished.failures?.map((wait) => waitSeenFrom(releaseNamespace, wait));
  // The message repeats the first failure's reason.
  const [was, is] = [finished.failures?.[0]?.reason, failures?.[0]?.reason];
  return {
    ...finished,
    message: was && is ? finished.message.replace(was, () => is) : finished.message,
    failures,
    notVerified: finished.notVerified?.map((wait) => waitSeenFrom(releaseNamespace, wait)),
  };
}
