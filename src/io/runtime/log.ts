import type { JsonObject } from "../../core/primitives/json.js";

export interface Log {
  info(message: string, fields?: JsonObject): void;
  error(message: string, fields?: JsonObject): void;
  /** A log that adds these fields to each line. */
  with(fields: JsonObject): Log;
}

/** One JSON object a line, with controller-runtime's keys: `level`, `ts` and `msg`. */
export function jsonLog(
  write: (line: string) => void = (line) => void process.stderr.write(line),
  common: JsonObject = {},
): Log {
  const at = (level: string) => (msg: string, fields?: JsonObject) =>
    write(`${JSON.stringify({ level, ts: new Date().toISOString(), msg, ...common, ...fields })}\n`);
  return { info: at("info"), error: at("error"), with: (fields) => jsonLog(write, { ...common, ...fields }) };
}
