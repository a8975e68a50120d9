import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { ensureBinaries } from "../../src/io/sandbox/binaries.js";

/** A folder of links, so that nothing else beside kubectl and helm moves to the front of PATH. */
export default async function setup(): Promise<() => void> {
  const clients = await ensureBinaries(["kubectl", "helm"]);
  const folder = mkdtempSync(join(tmpdir(), "pawl-clients-"));
  for (const [name, path] of Object.entries(clients)) symlinkSync(path, join(folder, name));
  process.env.PATH = `${folder}${delimiter}${process.env.PATH}`;
  return () => rmSync(folder, { recursive: true, force: true });
}
