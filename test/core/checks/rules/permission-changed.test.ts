import { expect, test } from "vitest";
import { briefs, messagesOf } from "../kilns.js";
import { ACCOUNT, binding, granted, grantedEverywhere, operator, READ, role, rule } from "../running.js";
import { checkInline } from "../support.js";

const RULE = "permission-changed";
const PODS = rule("", "pods", READ);
const from = [...granted(PODS), operator()];

test("names what is gained and what is lost", async () => {
  const result = await checkInline(from, [
    ...granted(rule("batch", "jobs", ["create"]), rule("", "pods", ["get"])),
    operator(),
  ]);
  expect(result.verdict).toBe("pass");
  expect(messagesOf(RULE, result)).toBe("gains create on jobs.batch in default\nloses list, watch on pods in default");
});

test.each([
  ["a wildcard", granted(PODS, rule("apps", "*", ["get"]))],
  ["escalate", granted(PODS, rule("rbac.authorization.k8s.io", "roles", ["escalate"]))],
  ["bind", granted(PODS, rule("rbac.authorization.k8s.io", "roles", ["bind"]))],
  ["impersonate", granted(PODS, rule("", "serviceaccounts", ["impersonate"]))],
  ["every namespace's Secrets", grantedEverywhere(PODS, rule("", "secrets", ["list"]))],
  ["cluster-admin", [ACCOUNT, binding("cluster-admin", "ClusterRole")]],
])("warns of %s", async (_, permissions) => {
  expect(briefs(RULE, await checkInline(from, [...permissions, operator()]))).toContain("warning kiln");
});

test("the Secrets of its own namespace are information", async () => {
  expect(briefs(RULE, await checkInline(from, [...granted(PODS, rule("", "secrets", READ)), operator()]))).toEqual([
    "info kiln",
  ]);
});

test("a rule that moves to another role or a renamed account is no change", async () => {
  const renamed = { ...ACCOUNT, metadata: { name: "oven" } };
  const bound = binding("other", "Role", { kind: "ServiceAccount", name: "oven" });
  const to = [renamed, role([PODS], "other"), bound, operator({}, { serviceAccountName: "oven" })];
  expect(briefs(RULE, await checkInline(from, to))).toEqual([]);
});
