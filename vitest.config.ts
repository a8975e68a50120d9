import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const CLUSTER_TESTS = "test/**/*.cluster.test.ts";

/** The examples import the library by its public name. */
export const alias = { "pawl/operator": fileURLToPath(new URL("src/operator/index.ts", import.meta.url)) };

export default defineConfig({
  test: {
    // The cluster tests mostly wait, so even two cores carry several files at once.
    maxWorkers: 4,
    projects: [
      {
        resolve: { alias },
        test: { name: "unit", include: ["test/**/*.test.ts"], exclude: [CLUSTER_TESTS], testTimeout: 60_000 },
      },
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
