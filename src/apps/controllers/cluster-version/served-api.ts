import { clusterOperatorHealth } from "../../../core/health/cluster-operator.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { jsonEqual } from "../../../core/primitives/json.js";
import { validateFeatureSet } from "../../../inputs/sources/payload/selection.js";
import type { Task } from "../../../io/runtime/context.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { refuseConflictingController, yieldTo } from "../conflicting-controllers.js";
import { watchReleases } from "../drift.js";
import type { ControllerSettings, ServedApi } from "../program.js";
import { ORIGINAL } from "./admission.js";
import { ensureCrds } from "./crds.js";
import { RELEASE_NAME } from "./platform.js";
import { ClusterVersionReconciler, OPERATORS, VERSIONS } from "./reconciler.js";

function healthIn(operator: KubeObject | undefined): unknown {
  return operator && clusterOperatorHealth(operator, {});
}

function serve(settings: ControllerSettings): Task {
  return async (term) => {
    let current: { uid: string | undefined; steward: ClusterVersionReconciler } | undefined;
    let dismissed: Promise<void> = Promise.resolve();
    const dismiss = (): Promise<void> => {
      if (current) dismissed = current.steward.dismiss();
      current = undefined;
      return dismissed;
    };
    const loop = controller({
      resource: VERSIONS,
      onStart(wake, { informer, namespace }) {
        informer(VERSIONS).subscribe(({ before, after }) => {
          if (!after && before?.metadata.uid === current?.uid) void dismiss();
          // The end of an update lifts a blocker too.
          else if (current?.steward.refreshUpgradeable()) wake(() => true);
        });
        informer(OPERATORS).subscribe(({ before, after }) => {
          if (!jsonEqual(healthIn(before), healthIn(after))) current?.steward.noticeDrift();
          if (current?.steward.refreshUpgradeable()) wake(() => true);
        });
        watchReleases(term, (id) => {
          if (id.name === RELEASE_NAME && id.namespace === namespace) current?.steward.noticeDrift();
        });
      },
      async reconcile(object) {
        const { uid } = object.metadata;
        if (current?.uid !== uid) await dismiss();
        current ??= { uid, steward: new ClusterVersionReconciler(term, settings, object) };
        return current.steward.reconcile(object);
      },
    });
    await loop(term).finally(dismiss);
  };
}

/** OpenShift's ClusterVersion: a payload is admitted, and then applied as the release `cluster-version`. */
export function clusterVersionApi(settings: ControllerSettings): ServedApi {
  validateFeatureSet(settings.payload.featureSet);
  return {
    async prepare(cluster) {
      await refuseConflictingController(cluster, ORIGINAL);
      await ensureCrds(cluster);
    },
    tasks: [yieldTo(ORIGINAL), serve(settings)],
  };
}
