import { expect } from "vitest";
import { olmApi } from "../../src/apps/controllers/olm/served-api.js";
import { controllerOperator } from "../../src/apps/controllers/program.js";
import * as api from "../../src/core/k8s/kinds.js";
import { operate } from "../../src/io/runtime/operator.js";
import { Tenant } from "../apps/controllers/olm.js";
import { line } from "../inputs/repositories/olm/fixtures.js";
import type { Life, Scenario, Stage } from "./scenario.js";
import { poll, serveUser } from "./server.js";

const VERSIONS = line(["1.0.0", "2.0.0"]);
const SETTINGS = { globalCatalogNamespaces: [], timeoutMs: 300_000, settleMs: 0, payload: {} };
const NAMESPACED = `operator\\w+|\\w+sources|subscriptions|installplans|clusterserviceversions|deployments|pods|secrets|configmaps|services|serviceaccounts|roles|rolebindings`;
const EVERY_NAMESPACE = new RegExp(`^(/api/v1|/apis/[^/]+/\\w+)/(${NAMESPACED})$`);

const tenantOf = ({ olm, home }: Stage) => new Tenant(olm, home);

async function hasOnly(tenant: Tenant, name: string): Promise<boolean> {
  const csvs = await tenant.list(api.CSV);
  if (csvs.length !== 1 || csvs[0].metadata.name !== name || csvs[0].status?.phase !== "Succeeded") return false;
  const { status } = await tenant.get(api.SUBSCRIPTION, "kiln");
  if (status?.installedCSV !== name || status.state !== "AtLatestKnown") return false;
  return (await tenant.list(api.INSTALL_PLAN)).every((plan) => plan.status?.phase === "Complete");
}

function controlUntil(stage: Stage, csv: string, how: { kubeconfig: string; apart: boolean }): Life {
  const { home: namespace } = stage;
  return serveUser(
    {
      args: ["controller", "run", "--serve=olm", "--settle=0", "-n", namespace],
      async serve(open, log, signal) {
        const [cluster, front] = [await open(), olmApi(SETTINGS)];
        await front.prepare(cluster);
        await operate(controllerOperator([front]), { cluster, log, signal, namespace, watch: "all" });
      },
    },
    how,
    async (log, signal) => {
      await poll(() => log().includes('"msg":"Leading"'), signal);
      await poll(() => hasOnly(tenantOf(stage), csv), signal);
    },
  );
}

/** A controller starts, finds a newer version in the catalog, and upgrades to it. */
export const SUBSCRIPTION: Scenario = {
  name: "subscription",
  isCostly: true,
  kinds: () => [
    api.SUBSCRIPTION,
    api.CSV,
    api.INSTALL_PLAN,
    api.OPERATOR_CONDITION,
    api.OPERATOR_GROUP,
    api.CATALOG_SOURCE,
  ],
  // A controller serves the whole cluster. Each is shown only its own tenant's resources, so that many can run at once.
  confine({ home }, request) {
    request.path = request.path.replace(EVERY_NAMESPACE, `$1/namespaces/${home}/$2`);
  },
  async arrange(stage, kubeconfig) {
    const tenant = await stage.olm.tenant(stage.home);
    await tenant.offer(VERSIONS.slice(0, 1));
    await tenant.subscribe();
    const first = controlUntil(stage, "kiln.v1.0.0", { kubeconfig, apart: false });
    await first.done.finally(first.stop);
    await tenant.offer(VERSIONS);
  },
  start: (stage, kubeconfig, apart) => controlUntil(stage, "kiln.v2.0.0", { kubeconfig, apart }),
  async verify(stage) {
    expect(await hasOnly(tenantOf(stage), "kiln.v2.0.0")).toBe(true);
    expect((await tenantOf(stage).pod()).spec.containers[0].image).toMatch(/:2\.0\.0$/);
  },
};
