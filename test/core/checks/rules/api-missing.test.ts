import { expect, test } from "vitest";
import { briefs, csv, GROUP, gapsOf, kiln, kilnCrd, messagesOf, plain, SETTINGS } from "../kilns.js";
import { checkInline } from "../support.js";

const RULE = "api-missing";

test("blocks an API that is newer than the target", async () => {
  const result = await checkInline([SETTINGS], [plain("autoscaling/v2", "HorizontalPodAutoscaler")], {
    kubeVersion: "1.22",
  });
  expect(messagesOf(RULE, result)).toContain("came with Kubernetes 1.23");
});

test.each([
  ["apps/v1", "deployment", ["Write apiVersion: apps/v1 and kind: Deployment."]],
  ["v1", "Job", ["Write apiVersion: batch/v1 and kind: Job."]],
  ["v1", "ConfgMap", ["Correct its kind or its apiVersion."]],
  ["v1", "LimitRange", []],
  ["resource.k8s.io/v1", "NotYetInvented", []],
])("offline, knows whether %s has the kind %s", async (apiVersion, kind, remedies) => {
  const { findings } = await checkInline([SETTINGS], [SETTINGS, plain(apiVersion, kind)]);
  expect(findings.filter(({ rule }) => rule === RULE).map(({ remedy }) => remedy)).toEqual(remedies);
});

test("blocks a version that the release's own CRD does not serve", async () => {
  const result = await checkInline([SETTINGS], [kilnCrd(), kiln({}), kiln({}, "next", `${GROUP}/v2`)]);
  expect(briefs(RULE, result)).toEqual(["error next apiVersion"]);
});

test.each([
  ["1.29", ["error kiln.v1.0.0 spec.minKubeVersion"]],
  ["1.30", []],
])("holds minKubeVersion 1.30.4 against %s", async (kubeVersion, expected) => {
  const result = await checkInline([csv()], [csv([], { minKubeVersion: "1.30.4" })], { kubeVersion });
  expect(briefs(RULE, result)).toEqual(expected);
});

test("offline, leaves another operator's API unchecked", async () => {
  const required = [{ name: "issuers.cert.test", version: "v1", kind: "Issuer" }];
  const result = await checkInline([csv()], [csv([], { customresourcedefinitions: { required } })]);
  expect(briefs(RULE, result)).toEqual([]);
  expect(gapsOf(result)).toMatch(/whether the cluster serves .*Issuer/);
});
