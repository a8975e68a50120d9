import type { Task } from "../../../io/runtime/context.js";
import { type ConflictingController, refuseConflictingController, yieldTo } from "../conflicting-controllers.js";
import type { ControllerSettings, ServedApi } from "../program.js";
import { catalogSourceController } from "./catalog-source.js";
import { Catalogs } from "./catalogs.js";
import { installCollectorPolicy } from "./collector-policy.js";
import { copiedCsvController } from "./copied-csvs.js";
import { ensureCrds } from "./crds.js";
import { csvController } from "./csv.js";
import { deploymentOwnerController } from "./deployment-owner.js";
import { installPlanController } from "./install-plan.js";
import { operatorConditionController } from "./operator-condition.js";
import { operatorGroupController } from "./operator-group.js";
import { subscriptionController } from "./subscription.js";

const OLM: ConflictingController = { title: "OLM", names: ["olm-operator", "catalog-operator"], label: "app" };

/** OLM's API: a Subscription picks a version, its InstallPlan checks it and makes the CSV, and the CSV is a release. */
export function olmApi(settings: ControllerSettings): ServedApi {
  let hasPolicy = false;
  // Another leader may have worked between two terms, so nothing is remembered across them.
  const serve: Task = async (context) => {
    const catalogs = new Catalogs();
    const catalogCache = { catalogs, globalNamespaces: [context.namespace, ...settings.globalCatalogNamespaces] };
    const tasks = [
      catalogSourceController(catalogs),
      operatorGroupController,
      subscriptionController(catalogCache),
      installPlanController(catalogCache),
      copiedCsvController,
      csvController(settings),
      deploymentOwnerController(hasPolicy),
      operatorConditionController,
    ];
    await Promise.all(tasks.map((task) => task(context)));
  };
  return {
    async prepare(cluster) {
      await refuseConflictingController(cluster, OLM);
      await ensureCrds(cluster);
      hasPolicy = await installCollectorPolicy(cluster);
    },
    tasks: [yieldTo(OLM), serve],
  };
}
