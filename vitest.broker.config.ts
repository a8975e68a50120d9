import { defineConfig } from "vitest/config";

// Each file runs brokers of its own, in namespaces of its own, on one sandbox.
export default defineConfig({
  test: {
    include: ["test/broker/*.broker.ts"],
    globalSetup: ["test/support/clients-setup.ts", "test/support/sandbox-setup.ts"],
    maxWorkers: 2,
    maxConcurrency: 5,
    testTimeout: 300_000,
    hookTimeout: 180_000,
  },
});
