import { defineConfig } from "vitest/config";

// The controllers that these start need a cluster without other tests on it.
export default defineConfig({
  test: {
    include: ["test/faults/*.faults.ts"],
    globalSetup: "test/support/sandbox-setup.ts",
    // Each schedule has a limit of its own.
    testTimeout: 0,
    hookTimeout: 180_000,
  },
});
