import { defineConfig } from "vitest/config";

// Payloads at full size, which would crowd the other tests out.
export default defineConfig({
  test: {
    include: ["test/platform/*.platform.ts"],
    globalSetup: "test/support/clients-setup.ts",
    testTimeout: 600_000,
    hookTimeout: 180_000,
  },
});
