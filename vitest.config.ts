import { fileURLToPath } from "node:url";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

const CLIENTS = "test/support/clients-setup.ts";
const SANDBOX = "test/support/sandbox-setup.ts";

/** The folders that are suites of their own. Elsewhere, a `.cluster.test.ts` needs a server and no other test does. */
const SUITES = {
  broker: "test/apps/broker/*.test.ts",
  browser: "test/apps/web/*.test.ts",
  platform: "test/apps/controllers/platform/*.test.ts",
  helm: "test/helm/*.test.ts",
  gitops: "test/gitops/*.test.ts",
  rehearsal: "test/rehearsal/*.test.ts",
  faults: "test/faults/*.test.ts",
  e2e: "test/e2e/*.test.ts",
  "e2e-bench": "test/e2e/bench/*.test.ts",
};
const CLUSTER_TESTS = "test/**/*.cluster.test.ts";
const CONTROLLER_TESTS = "test/apps/controllers/*.cluster.test.ts";

/** The tests of many seeds or kills, of large releases and of whole programs. With them, `npm test` would pass ten minutes. */
const SLOW_TESTS = [
  "test/engine/operations/safety/{effects,model}.cluster.test.ts",
  "test/engine/operations/lifecycle/{migration,uninstall}.cluster.test.ts",
  "test/engine/operations/apply/size.cluster.test.ts",
  "test/io/sandbox/lifecycle.cluster.test.ts",
  "test/project/*.cluster.test.ts",
];

/** The examples import the library by its public name. */
const alias = { "pawl/operator": fileURLToPath(new URL("src/io/runtime/index.ts", import.meta.url)) };

type Settings = NonNullable<TestProjectInlineConfiguration["test"]>;

function project(name: string, settings: Settings): TestProjectInlineConfiguration {
  return { resolve: { alias }, test: { name, hookTimeout: 180_000, ...settings } };
}

/** Each suite runs by itself. */
function suite(name: keyof typeof SUITES, settings: Settings): TestProjectInlineConfiguration {
  const groupOrder = 2 + Object.keys(SUITES).indexOf(name);
  return project(name, { include: [SUITES[name]], maxWorkers: 2, sequence: { groupOrder }, ...settings });
}

// Without `isolate`, a worker loads the source once. The cluster tests mostly wait, so two cores carry several files.
const shared = { isolate: false, maxWorkers: 4, testTimeout: 180_000 };
// More than a few tests at once starve a small node.
const onRealNode = { globalSetup: "test/e2e/support/setup.ts", maxConcurrency: 3, testTimeout: 600_000 };

export default defineConfig({
  test: {
    coverage: { include: ["src/**"], reporter: ["text-summary", "html"] },
    projects: [
      project("unit", {
        ...shared,
        include: ["test/**/*.test.ts"],
        exclude: [CLUSTER_TESTS, ...Object.values(SUITES)],
        testTimeout: 60_000,
      }),
      // These let rollouts time out, so they must not be starved by the busy tests below.
      project("controllers", { ...shared, include: [CONTROLLER_TESTS], globalSetup: CLIENTS, testTimeout: 300_000 }),
      project("cluster", {
        ...shared,
        include: [CLUSTER_TESTS],
        exclude: [CONTROLLER_TESTS, ...SLOW_TESTS],
        globalSetup: [CLIENTS, SANDBOX],
        sequence: { groupOrder: 1 },
      }),
      project("slow", { ...shared, include: SLOW_TESTS, globalSetup: [CLIENTS, SANDBOX], sequence: { groupOrder: 1 } }),
      // Each file runs brokers of its own, in namespaces of its own.
      suite("broker", { globalSetup: [CLIENTS, SANDBOX], maxConcurrency: 5, testTimeout: 300_000 }),
      suite("helm", { ...shared, globalSetup: [CLIENTS, SANDBOX], maxWorkers: 3, maxConcurrency: 3 }),
      suite("gitops", { ...shared, globalSetup: [CLIENTS, SANDBOX], maxWorkers: 2, maxConcurrency: 3 }),
      suite("browser", { globalSetup: [CLIENTS, SANDBOX], maxConcurrency: 3, testTimeout: 240_000 }),
      // A cluster has one version, so each file starts a sandbox of its own.
      suite("platform", { globalSetup: CLIENTS, testTimeout: 600_000 }),
      // Each test starts a control plane of its own, and then mostly waits for quiet.
      suite("rehearsal", { globalSetup: "test/rehearsal/support/setup.ts", maxConcurrency: 3, testTimeout: 300_000 }),
      // Each schedule has a time limit of its own.
      suite("faults", { globalSetup: SANDBOX, testTimeout: 0 }),
      suite("e2e", onRealNode),
      suite("e2e-bench", onRealNode),
    ],
  },
});
