import { execFile } from "node:child_process";

export interface Connection {
  /** libpq's variables, such as `PGHOST`, over the process's own. */
  env?: Record<string, string>;
  signal?: AbortSignal;
}

const FLAGS = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--single-transaction", "--file=-"];

/** Runs a script in one transaction and returns what it prints. `:'name'` in the script quotes a value. */
export function sql(script: string, values: Record<string, string> = {}, connection: Connection = {}): Promise<string> {
  const variables = Object.entries({ ...values, ON_ERROR_STOP: "1" }).map(([name, value]) => `--set=${name}=${value}`);
  const options = { env: { PGCONNECT_TIMEOUT: "5", ...process.env, ...connection.env }, signal: connection.signal };
  return new Promise((resolve, reject) => {
    const psql = execFile("psql", [...FLAGS, ...variables], options, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || `psql failed (${error.code ?? error.signal})`));
      else resolve(stdout.trim());
    });
    // If psql ends without reading, the callback above has the better message.
    psql.stdin?.on("error", () => {}).end(script);
  });
}
