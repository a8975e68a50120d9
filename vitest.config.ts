import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const CLUSTER_TESTS = "test/**/*.cluster.test.ts";
const CONTROLLER_TESTS = "test/controllers/*.cluster.test.ts";
const CLIENTS = "test/support/clients-setup.ts";

/** The examples import the library by its public name. */
export const alias = { "pawl/operator": fileURLToPath(new URL("src/operator/index.ts", import.meta.url)) };

// Without `isolate`, a worker loads the source once, and not for every file.
const withServer = { isolate: false, testTimeout: 180_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    // The cluster tests mostly wait, so even two cores carry several files at once.
    maxWorkers: 4,
    projects: [
      {
        resolve: { alias },
        test: {
          name: "unit",
          isolate: false,
          include: ["test/**/*.test.ts"],
          exclude: [CLUSTER_TESTS],
          testTimeout: 60_000,
        },
      },
      // These let rollouts time out, so they must not be starved by the busy tests below.
      { test: { ...withServer, name: "controllers", include: [CONTROLLER_TESTS], globalSetup: CLIENTS } },
      {
        test: {
          ...withServer,
          name: "cluster",
          include: [CLUSTER_TESTS],
          exclude: [CONTROLLER_TESTS],
          globalSetup: [CLIENTS, "test/support/sandbox-setup.ts"],
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
