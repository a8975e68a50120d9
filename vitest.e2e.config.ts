import { defineConfig } from "vitest/config";
import { alias } from "./vitest.config.js";

export default defineConfig(({ mode }) => ({
  resolve: { alias },
  test: {
    include: [mode === "bench" ? "test/e2e/*.bench.ts" : "test/e2e/*.e2e.ts"],
    globalSetup: "test/e2e/support/setup.ts",
    // Tests mostly wait for pods, but more than a few at once starve a small node.
    maxWorkers: 2,
    maxConcurrency: 3,
    testTimeout: 600_000,
    hookTimeout: 120_000,
  },
}));
