import { allow, type Context, conditionOf, kinds, ownedBy, READ, type Rule, refOf, TerminalError } from "pawl/operator";
import type { Version, WebApp } from "../api.js";
import { pendingMigrations } from "../app/schema.js";
import type { Database } from "./database.js";
import { appContainer } from "./web.js";

export const MIGRATION_RULES: Rule[] = [allow([...READ, "create"], "batch", "jobs")];

/** Sees to it that the version's migrations run, and returns how many are pending. */
export async function ensureMigrated(
  { cluster, signal, log }: Context,
  app: WebApp,
  version: Version,
  database: Database,
): Promise<number> {
  // The name holds the version, so no restart or change of leader starts a second Job.
  const name = `${app.metadata.name}-migration-${version.replaceAll(".", "-")}`;
  const pod = { restartPolicy: "Never", containers: [appContainer(version, ["migrate"], database)] };
  const wanted = ownedBy(app, { ...kinds.JOB, metadata: { name }, spec: { backoffLimit: 0, template: { spec: pod } } });

  // The Job is read first: one that has ended by then can no longer change the count.
  const job = await cluster.get(refOf(wanted));
  const pending = (await pendingMigrations(version, { env: database.env, signal })).length;
  if (pending === 0) return 0;
  if (!job) {
    log.info("Starting migrations", { pending, job: name });
    await cluster.create(wanted);
  } else if (["Failed", "Complete"].some((type) => conditionOf(job, type)?.status === "True")) {
    const message = `job/${name} has ended, and migrations are pending. Read its log, and delete it to try again.`;
    throw new TerminalError("MigrationFailed", message);
  }
  return pending;
}
