import { expect, test } from "vitest";
import { amountOf } from "../../../src/core/k8s/quantity.js";

test.for<[unknown, number | undefined]>([
  ["1Gi", 2 ** 30],
  ["1024Mi", 2 ** 30],
  ["1.5Ki", 1536],
  ["1100m", 1.1],
  [1.1, 1.1],
  ["-2e3", -2000],
  ["1E", 1e18],
  ["0.1n", 1e-9],
  ["1.2.3", undefined],
  ["1e3Ki", undefined],
  ["1e9999", undefined],
  ["", undefined],
])("the amount of %s is %s", ([quantity, amount]) => {
  expect(amountOf(quantity)).toBe(amount);
});
