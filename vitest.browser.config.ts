import { defineConfig } from "vitest/config";

// Real Chromium on the built command line. The files share one sandbox.
export default defineConfig({
  test: {
    include: ["test/browser/*.browser.ts"],
    globalSetup: "test/support/sandbox-setup.ts",
    maxWorkers: 2,
    maxConcurrency: 2,
    testTimeout: 240_000,
    hookTimeout: 180_000,
  },
});
