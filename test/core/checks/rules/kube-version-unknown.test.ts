import { expect, test } from "vitest";
import { briefs, messagesOf, SETTINGS } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "kube-version-unknown";

test.each(["1.38", "v1.45.2", "1.100", "1.38.0-eks-1"])("warns of %s", async (kubeVersion) => {
  const result = await checkInline([SETTINGS], [SETTINGS], { kubeVersion });
  expect(result.verdict).toBe("warn");
  expect(messagesOf(RULE, result)).toContain("only up to 1.37");
});

test.each([undefined, "1.9", "1.34", "v1.37.99"])("is quiet about %s", async (kubeVersion) => {
  expect(briefs(RULE, await checkInline([SETTINGS], [SETTINGS], { kubeVersion }))).toEqual([]);
});
