// The application: a list of notes. `web.mjs VERSION migrate serve` does either step, or both.
import { migrate, pendingMigrations } from "./schema.js";
import { serve } from "./server.js";

const [version, ...steps] = process.argv.slice(2);
if (version !== "1.0.0" && version !== "2.0.0") throw new Error(`there is no version ${version}`);

if (steps.includes("migrate")) await migrate(version);
if (steps.includes("serve")) {
  const pending = await pendingMigrations(version);
  if (pending.length > 0) throw new Error(`migrations are pending: ${pending.map(({ name }) => name).join(", ")}`);
  serve(version);
}
