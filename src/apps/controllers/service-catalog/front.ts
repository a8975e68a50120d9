import type { Front } from "../program.js";
import { type Rival, refuseRival, yieldTo } from "../rivals.js";
import { bindingController } from "./binding.js";
import { brokerController } from "./broker.js";
import { ensureCrds } from "./crds.js";
import { instanceController } from "./instance.js";

const ORIGINAL: Rival = { title: "The Service Catalog", names: ["catalog-catalog-controller-manager"], label: "app" };

/** The Service Catalog's API, as a client of any broker. */
export function serviceCatalogFront(): Front {
  return {
    async prepare(cluster) {
      await refuseRival(cluster, ORIGINAL);
      await ensureCrds(cluster);
    },
    tasks: [yieldTo(ORIGINAL), brokerController(), instanceController(), bindingController()],
  };
}
