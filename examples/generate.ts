// Writes each example's manifests and bundles from its code.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RELEASES as NODE_FEATURES } from "./node-features/releases.js";
import { filesOf } from "./packaging/files.js";
import { RELEASES as WEBAPP } from "./webapp/releases.js";

for (const release of [...Object.values(WEBAPP), ...Object.values(NODE_FEATURES)]) {
  rmSync(join(import.meta.dirname, release.package, "releases", release.version), { recursive: true, force: true });
  for (const [name, text] of filesOf(release)) {
    const path = join(import.meta.dirname, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}
