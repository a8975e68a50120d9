import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import type { Version } from "../api.js";
import { sql } from "./sql.js";

export const WEB_PORT = 8080;

const rowsOf = (table: string): Promise<string> =>
  sql(`SELECT coalesce(json_agg(rows), '[]') FROM (SELECT * FROM ${table} ORDER BY 1) rows`);

async function answer(request: IncomingMessage, version: Version): Promise<[status: number, body: string]> {
  switch (`${request.method} ${request.url}`) {
    case "GET /version":
      return [200, JSON.stringify({ version })];
    case "GET /migrations":
      return [200, await rowsOf("migrations")];
    case "GET /notes":
      return [200, await rowsOf("notes")];
    case "POST /notes": {
      const note: unknown = await json(request).catch(() => undefined);
      const text = typeof note === "object" && note !== null && "text" in note ? note.text : undefined;
      if (typeof text !== "string") return [400, JSON.stringify({ error: "expected a JSON object with a text" })];
      const script = "INSERT INTO notes (text) VALUES (:'text') RETURNING row_to_json(notes)";
      return [201, await sql(script, { text })];
    }
    default:
      return [404, JSON.stringify({ error: "not found" })];
  }
}

export function serve(version: Version): void {
  const server = createServer((request, response) => {
    const send = (status: number, body: string): void =>
      void response.writeHead(status, { "content-type": "application/json" }).end(body);
    answer(request, version).then(
      ([status, body]) => send(status, body),
      (error: unknown) => {
        console.error(error);
        send(500, JSON.stringify({ error: "the database failed" }));
      },
    );
  });
  server.listen(WEB_PORT);
  process.once("SIGTERM", () => server.close());
}
