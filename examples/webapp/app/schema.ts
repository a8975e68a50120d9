import { hostname } from "node:os";
import type { Version } from "../api.js";
import { type Connection, sql } from "./sql.js";

export interface Migration {
  name: string;
  script: string;
}

const FIRST: Migration[] = [
  { name: "0001_notes", script: "CREATE TABLE notes (id serial PRIMARY KEY, text text NOT NULL)" },
];

/** Each only adds, so the old version keeps serving while they run. */
export const MIGRATIONS: Record<Version, Migration[]> = {
  "1.0.0": FIRST,
  "2.0.0": [
    ...FIRST,
    { name: "0002_stars", script: "ALTER TABLE notes ADD COLUMN stars integer NOT NULL DEFAULT 0" },
    { name: "0003_star_old_notes", script: "UPDATE notes SET stars = stars + 1" },
  ],
};

export async function pendingMigrations(version: Version, connection?: Connection): Promise<Migration[]> {
  const hasHistory = (await sql("SELECT to_regclass('migrations') IS NOT NULL", {}, connection)) === "t";
  const applied = hasHistory ? (await sql("SELECT name FROM migrations", {}, connection)).split("\n") : [];
  return MIGRATIONS[version].filter(({ name }) => !applied.includes(name));
}

/** A migration and its record share a transaction, so none takes effect twice. */
export async function migrate(version: Version): Promise<void> {
  await sql("CREATE TABLE IF NOT EXISTS migrations (name text PRIMARY KEY, applied_by text NOT NULL)");
  for (const { name, script } of await pendingMigrations(version)) {
    await sql(`INSERT INTO migrations VALUES (:'name', :'host'); ${script}`, { name, host: hostname() });
    console.log(`Applied ${name}`);
  }
}
