import type { TestProject } from "vitest/node";

declare module "vitest" {
  export interface ProvidedContext {
    /** The path of a cluster administrator's kubeconfig. */
    kubeconfig: string;
  }
}

async function provideCluster(): Promise<{ kubeconfig: string; stop?(): Promise<void> }> {
  if (process.env.PAWL_TEST_KUBECONFIG) return { kubeconfig: process.env.PAWL_TEST_KUBECONFIG };
  const { startSandbox } = await import("../../src/io/sandbox/sandbox.js");
  return startSandbox();
}

export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const cluster = await provideCluster();
  project.provide("kubeconfig", cluster.kubeconfig);
  return async () => {
    await cluster.stop?.();
  };
}
