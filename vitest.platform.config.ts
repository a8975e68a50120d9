import { defineConfig } from "vitest/config";

// A cluster has one version, so each of these files needs a sandbox of its own, for minutes.
export default defineConfig({
  test: {
    include: ["test/platform/*.platform.ts"],
    globalSetup: "test/support/clients-setup.ts",
    maxWorkers: 2,
    testTimeout: 600_000,
    hookTimeout: 180_000,
  },
});
