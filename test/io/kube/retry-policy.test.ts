import { expect, test } from "vitest";
import { backoffMs } from "../../../src/core/primitives/backoff.js";
import { retryAfterMs } from "../../../src/io/http/request.js";
import { ApiError } from "../../../src/io/kube/api-error.js";
import { API_BACKOFF, isWorthRetrying } from "../../../src/io/kube/retry-policy.js";

test.for<[number, string, boolean]>([
  [500, "etcdserver: leader changed", true],
  [500, "rpc error: code = Unavailable desc = closing", true],
  [500, "failed to create typed patch object (a/b): .data: context deadline exceeded: field not declared", false],
  [500, 'failed calling webhook "x": connection refused', false],
  [500, "etcdserver: request is too large", false],
  [504, "request did not complete", true],
  [409, "the object has been modified", false],
  [422, "invalid", false],
])("%i %s is retried for long: %s", ([status, message, isRetried]) => {
  expect(isWorthRetrying(new ApiError(status, { message }), true, 10)).toBe(isRetried);
});

test("the backoff doubles up to 2 s, with up to half taken off", () => {
  for (const [failures, ceiling] of [100, 200, 400, 800, 1600, 2000, 2000].entries()) {
    expect(backoffMs(failures + 1, API_BACKOFF, Math.random())).toBeLessThanOrEqual(ceiling);
    expect(backoffMs(failures + 1, API_BACKOFF, Math.random())).toBeGreaterThanOrEqual(ceiling / 2);
  }
});

test.for<[string | undefined, number]>([
  ["3", 3000],
  ["Thu, 01 Jan 1970 00:00:15 GMT", 5000],
  ["Thu, 01 Jan 1970 00:00:05 GMT", 0],
  ["soon", 0],
  [undefined, 0],
])("Retry-After: %s means %i ms", ([header, milliseconds]) => {
  expect(retryAfterMs(header, 10_000)).toBe(milliseconds);
});
