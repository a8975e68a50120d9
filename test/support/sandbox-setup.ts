import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import type { TestProject } from "vitest/node";
import { ensureBinaries } from "../../src/sandbox/binaries.js";

declare module "vitest" {
  export interface ProvidedContext {
    /** The path of a cluster administrator's kubeconfig. */
    kubeconfig: string;
  }
}

/** A folder of links, so that nothing else beside kubectl and helm moves to the front of PATH. */
async function putClientsOnPath(): Promise<string> {
  const clients = await ensureBinaries(["kubectl", "helm"]);
  const folder = mkdtempSync(join(tmpdir(), "pawl-clients-"));
  for (const [name, path] of Object.entries(clients)) symlinkSync(path, join(folder, name));
  process.env.PATH = `${folder}${delimiter}${process.env.PATH}`;
  return folder;
}

async function provideCluster(): Promise<{ kubeconfig: string; stop?(): Promise<void> }> {
  if (process.env.PAWL_TEST_KUBECONFIG) return { kubeconfig: process.env.PAWL_TEST_KUBECONFIG };
  const { startSandbox } = await import("../../src/sandbox/sandbox.js");
  return startSandbox();
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const clients = await putClientsOnPath();
  const cluster = await provideCluster();
  project.provide("kubeconfig", cluster.kubeconfig);
  return async () => {
    await cluster.stop?.();
    rmSync(clients, { recursive: true, force: true });
  };
}
