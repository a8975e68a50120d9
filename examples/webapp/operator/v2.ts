import { type Context, controller, kinds, markNotReady, type Operator } from "pawl/operator";
import { WEB_APP, type WebApp } from "../api.js";
import { DATABASE_RULES, ensureDatabase } from "./database.js";
import { ensureMigrated, MIGRATION_RULES } from "./migration.js";
import { RESOURCE_RULES, reportServing, reportWaiting } from "./status.js";
import { appContainer, ensureWeb, WEB_RULES } from "./web.js";

const VERSION = "2.0.0";

/** New in this version: a Job migrates the schema, and until it has, the web service stays as it is. */
async function reconcile(app: WebApp, context: Context): Promise<void> {
  const { cluster } = context;
  const database = await ensureDatabase(cluster, app);
  if (!database.isReady) return reportWaiting(cluster, app, "DatabaseStarting", "PostgreSQL is not ready");

  const pending = await ensureMigrated(context, app, VERSION, database);
  if (pending > 0) return reportWaiting(cluster, app, "Migrating", `Pending migrations: ${pending}`);

  const hasRolledOut = await ensureWeb(cluster, app, appContainer(VERSION, ["serve"], database));
  if (!hasRolledOut) return reportWaiting(cluster, app, "RollingOut", `Version ${VERSION} is rolling out`);

  return reportServing(cluster, app, VERSION);
}

export const operator: Operator = {
  name: "webapp-operator",
  permissions: { watched: [...RESOURCE_RULES, ...DATABASE_RULES, ...WEB_RULES, ...MIGRATION_RULES] },
  tasks: [
    controller({
      resource: WEB_APP,
      owns: [kinds.SERVICE, kinds.STATEFUL_SET, kinds.DEPLOYMENT, kinds.JOB],
      reconcile,
      onFailure: markNotReady,
    }),
  ],
};
