import { CSV } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import type { Task } from "../../../io/runtime/context.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { deleteByUid } from "../guarded-apply.js";
import { RESYNC_MS } from "./api.js";
import { CSVS, withBareMetadata } from "./views.js";

const LABEL = "olm.copiedFrom";

export function isCopy({ metadata }: KubeObject): boolean {
  return metadata.labels?.[LABEL] !== undefined;
}

/** The copies that OLM left would go on showing an old version as Succeeded, so each goes with its original. */
export const copiedCsvController: Task = controller({
  name: "copied-csv",
  resource: { ...CSV, labelSelector: LABEL, metadataOnly: true, slim: withBareMetadata },
  onStart(wake, { informer }) {
    informer(CSVS).onChange(({ before, after }) => {
      if (before && !after) wake(({ metadata }) => metadata.name === before.metadata.name);
    });
  },
  resyncMs: RESYNC_MS,
  async reconcile(copy, { cluster, informer, signal }) {
    const { name, labels } = copy.metadata;
    const original = await informer(CSVS).get({ name, namespace: labels?.[LABEL] }, signal);
    if (!original) await deleteByUid(cluster, copy);
  },
});
