import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { applyUnless } from "../../../src/apps/controllers/guarded-apply.js";
import { ApiError } from "../../../src/io/kube/api-error.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { retryOnConflict } from "../../../src/io/kube/conflicts.js";

const conflict = new ApiError(409, "the object has been modified");

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("a conflict is retried, and any other refusal is not", async () => {
  const write = vi.fn().mockRejectedValueOnce(conflict).mockRejectedValue(new ApiError(422, "invalid"));
  await Promise.all([expect(retryOnConflict(write)).rejects.toThrow("invalid"), vi.runAllTimersAsync()]);
  expect(write).toHaveBeenCalledTimes(2);
});

test("an apply that always conflicts backs off, and gives up", async () => {
  const cluster = { get: vi.fn(), apply: vi.fn().mockRejectedValue(conflict) };
  const object = { apiVersion: "v1", kind: "Secret", metadata: { name: "a" } };
  const startedAt = Date.now();
  const applying = applyUnless(cluster as unknown as Cluster, object, () => false);
  await Promise.all([expect(applying).rejects.toBe(conflict), vi.runAllTimersAsync()]);
  expect([cluster.get.mock.calls.length, cluster.apply.mock.calls.length]).toEqual([20, 20]);
  expect(Date.now() - startedAt).toBeGreaterThan(1000);
});
