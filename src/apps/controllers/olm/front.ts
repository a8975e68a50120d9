import type { Task } from "../../../io/runtime/context.js";
import type { ControllerSettings, Front } from "../program.js";
import { type Rival, refuseRival, yieldTo } from "../rivals.js";
import { catalogSourceController } from "./catalog-source.js";
import { Catalogs } from "./catalogs.js";
import { copiedCsvController } from "./copied-csvs.js";
import { ensureCrds } from "./crds.js";
import { csvController } from "./csv.js";
import { installPlanController } from "./install-plan.js";
import { operatorConditionController } from "./operator-condition.js";
import { operatorGroupController } from "./operator-group.js";
import { subscriptionController } from "./subscription.js";

const OLM: Rival = { title: "OLM", names: ["olm-operator", "catalog-operator"], label: "app" };

/** OLM's API: a Subscription picks a version, its InstallPlan checks it and makes the CSV, and the CSV is a release. */
export function olmFront(settings: ControllerSettings): Front {
  // Another leader may have worked between two terms, so nothing is remembered across them.
  const serve: Task = async (context) => {
    const catalogs = new Catalogs();
    const shelf = { catalogs, globalNamespaces: [context.namespace, ...settings.globalCatalogNamespaces] };
    const tasks = [
      catalogSourceController(catalogs),
      operatorGroupController,
      subscriptionController(shelf),
      installPlanController(shelf),
      copiedCsvController,
      csvController(settings),
      operatorConditionController,
    ];
    await Promise.all(tasks.map((task) => task(context)));
  };
  return {
    async prepare(cluster) {
      await refuseRival(cluster, OLM);
      await ensureCrds(cluster);
    },
    tasks: [yieldTo(OLM), serve],
  };
}
