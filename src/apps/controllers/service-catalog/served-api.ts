import { type ConflictingController, refuseConflictingController, yieldTo } from "../conflicting-controllers.js";
import type { ServedApi } from "../program.js";
import { bindingController } from "./binding.js";
import { brokerController } from "./broker.js";
import { ensureCrds } from "./crds.js";
import { instanceController } from "./instance.js";

const ORIGINAL: ConflictingController = {
  title: "The Service Catalog",
  names: ["catalog-catalog-controller-manager"],
  label: "app",
};

/** The Service Catalog's API, as a client of any broker. */
export function serviceCatalogApi(): ServedApi {
  return {
    async prepare(cluster) {
      await refuseConflictingController(cluster, ORIGINAL);
      await ensureCrds(cluster);
    },
    tasks: [yieldTo(ORIGINAL), brokerController(), instanceController(), bindingController()],
  };
}
