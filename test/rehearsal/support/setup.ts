import { chmodSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import type { Runner } from "../../../src/io/containers/runner.js";
import { isRecentBubblewrap } from "../../../src/io/containers/runner.js";
import { removeTree } from "../../../src/io/oci/remove-tree.js";
import { ensureBinaries } from "../../../src/io/sandbox/binaries.js";
import { CONTROL_PLANE } from "../../../src/io/sandbox/tools.js";
import { buildImage } from "./database.js";

declare module "vitest" {
  export interface ProvidedContext {
    /** A folder for the suite, which any user can enter. `image` in it is the test operator's root file system. */
    rehearsalFolder: string;
    runner: Runner;
  }
}

export default async function setup(project: TestProject): Promise<() => void> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "pawl-test-rehearsal-")));
  chmodSync(folder, 0o755);
  buildImage(join(folder, "image"));
  // Installed once, and not by every test at the same time.
  const { nsenter } = await ensureBinaries([...CONTROL_PLANE, "nsenter"]);
  project.provide("runner", { nsenter, ...(await ensureBinaries(["bwrap"], { accepts: isRecentBubblewrap })) });
  project.provide("rehearsalFolder", folder);
  return () => removeTree(folder);
}
