import { join } from "node:path";
import { InputError } from "../../../core/primitives/index.js";
import { configIn } from "../../../inputs/sources/config-file.js";
import { isManifestName, namesIn, readInputFile } from "../../../inputs/sources/input/files.js";
import type { Located } from "../../../inputs/sources/manifests.js";

/** The file `STEM.yaml` of a folder, in any case and with any of YAML's extensions. Undefined if there is none. */
export async function readConfigIn(folder: string, stem: string): Promise<Located | undefined> {
  const [name, other] = (await namesIn(folder)).filter(
    (each) => isManifestName(each) && each.toLowerCase().replace(/\.\w+$/, "") === stem,
  );
  if (other) throw new InputError(`${folder} has both ${name} and ${other}; keep one`);
  return name === undefined ? undefined : configIn(await readInputFile(join(folder, name)), "this file");
}
