import { defineConfig } from "vitest/config";

const CLUSTER_TESTS = "test/**/*.cluster.test.ts";

export default defineConfig({
  test: {
    projects: [
      { test: { name: "unit", include: ["test/**/*.test.ts"], exclude: [CLUSTER_TESTS], testTimeout: 60_000 } },
      {
        test: {
          name: "cluster",
          include: [CLUSTER_TESTS],
          globalSetup: "test/support/sandbox-setup.ts",
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
