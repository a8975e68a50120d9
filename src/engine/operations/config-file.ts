import * as v from "valibot";
import { WAIVABLE_NAMES } from "../../core/checks/rules.js";
import { parseWaiver, validWaiver, type Waiver } from "../../core/checks/waivers.js";
import { valueAt } from "../../core/primitives/json.js";
import { configIn, optional, requiredText, strictMap, validated } from "../../inputs/sources/config-file.js";
import { readInputFile } from "../../inputs/sources/input/files.js";
import { errorAt } from "../../inputs/sources/manifests.js";

const FORMAT_VERSION = 1;

export interface Config {
  waivers: Waiver[];
}

/** An `object` with no value stays empty, and is refused. Taken for absent, it would widen the waiver to every object. */
const trimmed = v.exactOptional(v.pipe(v.nullable(v.string(), ""), v.trim()));
const WAIVER = strictMap({ rule: v.pipe(requiredText, v.trim()), object: trimmed, reason: trimmed });
const CONFIG = strictMap({
  version: v.unknown(),
  allow: optional(v.array(v.lazy((item) => (typeof item === "string" ? v.string() : WAIVER)))),
});

/** Reads the file of `--config`. */
export async function readConfig(file: string): Promise<Config> {
  const at = configIn(await readInputFile(file), "a config file");
  // Before the keys, since a later format may have others.
  const version = valueAt(at.value, "version");
  if (version !== FORMAT_VERSION && version !== String(FORMAT_VERSION)) {
    const problem = version === undefined ? "a config file needs" : "this pawl reads only";
    throw errorAt(at, ["version"], `${problem} "version: ${FORMAT_VERSION}"`);
  }
  const waivers = validated(at, CONFIG).allow?.map((item, index) => {
    const origin = { file: at.file, line: at.lineOf(["allow", index]) };
    return typeof item === "string"
      ? parseWaiver(item, WAIVABLE_NAMES, origin)
      : validWaiver(item, WAIVABLE_NAMES, origin);
  });
  return { waivers: waivers ?? [] };
}
