import type { Manifest } from "../../core/release/release.js";
import { readFolder } from "./input/files.js";
import { readUnlessFolder } from "./input/location.js";
import { documentsIn, manifestOf } from "./manifests.js";
import type { SourceOptions } from "./source.js";

/** The objects of a `kubectl get -o yaml` dump as they are, with status and server fields. There may be none. */
export async function readObjects(location: string, options: SourceOptions = {}): Promise<Manifest[]> {
  const file = await readUnlessFolder(location, options);
  return documentsIn(file ? [file] : await readFolder(location)).map(manifestOf);
}
