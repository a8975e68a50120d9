import { delimiter, dirname, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { connect } from "../../../src/io/kube/connect.js";
import { ensureBinaries } from "../../../src/io/sandbox/binaries.js";
import { loadImages } from "./images/load.js";

declare module "vitest" {
  export interface ProvidedContext {
    /** The path of a cluster administrator's kubeconfig. */
    kubeconfig: string;
  }
}

/** Neither has a default: the tests install CRDs and label nodes, so the cluster must be named on purpose. */
export default async function setup(project: TestProject): Promise<void> {
  const { PAWL_E2E_KUBECONFIG: kubeconfig, PAWL_E2E_LOAD_IMAGE: command } = process.env;
  if (!kubeconfig || !command) {
    throw new Error("set PAWL_E2E_KUBECONFIG to a throwaway cluster, and PAWL_E2E_LOAD_IMAGE: see docs/dev/testing.md");
  }
  const cluster = await connect({ kubeconfig });
  await cluster.version().finally(() => cluster.close());
  const { kubectl } = await ensureBinaries(["kubectl"]);
  process.env.PATH = `${process.env.PATH}${delimiter}${dirname(kubectl)}`;
  if (command !== "none") await loadImages(command);
  project.provide("kubeconfig", resolve(kubeconfig));
}
