import { type Context, controller, kinds, markNotReady, type Operator } from "pawl/operator";
import { WEB_APP, type WebApp } from "../api.js";
import { DATABASE_RULES, ensureDatabase } from "./database.js";
import { RESOURCE_RULES, reportServing, reportWaiting } from "./status.js";
import { appContainer, ensureWeb, WEB_RULES } from "./web.js";

const VERSION = "1.0.0";

/** Each call starts from the top and goes as far as it can. The web pod migrates the schema as it starts. */
async function reconcile(app: WebApp, { cluster }: Context): Promise<void> {
  const database = await ensureDatabase(cluster, app);
  if (!database.isReady) return reportWaiting(cluster, app, "DatabaseStarting", "PostgreSQL is not ready");

  const hasRolledOut = await ensureWeb(cluster, app, appContainer(VERSION, ["migrate", "serve"], database));
  if (!hasRolledOut) return reportWaiting(cluster, app, "RollingOut", `Version ${VERSION} is rolling out`);

  return reportServing(cluster, app, VERSION);
}

export const operator: Operator = {
  name: "webapp-operator",
  permissions: { watched: [...RESOURCE_RULES, ...DATABASE_RULES, ...WEB_RULES] },
  tasks: [
    controller({
      resource: WEB_APP,
      owns: [kinds.SERVICE, kinds.STATEFUL_SET, kinds.DEPLOYMENT],
      reconcile,
      onFailure: markNotReady,
    }),
  ],
};
