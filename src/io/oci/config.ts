import { readFile } from "node:fs/promises";
import { isJsonObject, stringAt, stringMapAt, stringsAt } from "../../core/primitives/json.js";
import type { Blobs, Descriptor } from "./digest.js";
import { jsonOf } from "./exchange.js";
import { PULL_LIMITS } from "./options.js";
import { overLimit, PullError } from "./pull-error.js";

export interface ImageConfig {
  labels: Record<string, string>;
  env: Record<string, string>;
  workingDirectory: string;
  entrypoint: string[];
  command: string[];
  /** `USER[:GROUP]`, by name or number. Empty for root. */
  user: string;
}

export function configOf(config: unknown): ImageConfig {
  const variables = stringsAt(config, "Env").map((pair) => pair.split(/=(.*)/s, 2));
  return {
    labels: stringMapAt(config, "Labels"),
    env: Object.fromEntries(variables.map(([name = "", value = ""]) => [name, value])),
    workingDirectory: stringAt(config, "WorkingDir") || "/",
    entrypoint: stringsAt(config, "Entrypoint"),
    command: stringsAt(config, "Cmd"),
    user: stringAt(config, "User") ?? "",
  };
}

export async function readImageConfig(blob: Descriptor, blobs: Blobs): Promise<ImageConfig> {
  if (blob.size > PULL_LIMITS.documentBytes) throw overLimit("its config", PULL_LIMITS.documentBytes);
  const document = jsonOf(await readFile(await blobs.fileOf(blob)));
  if (!isJsonObject(document)) throw new PullError("corrupt", "its config is not a JSON object");
  return configOf(document.config);
}
