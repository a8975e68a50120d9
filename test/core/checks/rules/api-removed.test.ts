import { expect, test } from "vitest";
import { briefs, plain, SETTINGS } from "../kilns.js";
import { checkInline, findingsOf } from "../support.js";

const RULE = "api-removed";

test.each([
  ["policy/v1beta1", "PodDisruptionBudget", "1.24", []],
  ["policy/v1beta1", "PodDisruptionBudget", "1.25", ["error kiln apiVersion"]],
  ["batch/v1beta1", "CronJob", "v1.30.2-eks-1", ["error kiln apiVersion"]],
  ["storage.k8s.io/v1beta1", "CSIStorageCapacity", "1.26", []],
  ["policy/v1", "PodDisruptionBudget", "1.34", []],
  ["storage.k8s.io/v1alpha1", "VolumeAttributesClass", "1.35", ["error kiln apiVersion"]],
  ["networking.k8s.io/v1beta1", "ServiceCIDR", "1.36", []],
  ["networking.k8s.io/v1beta1", "ServiceCIDR", "1.37", ["error kiln apiVersion"]],
  ["storage.k8s.io/v1beta1", "VolumeAttributesClass", undefined, ["error kiln apiVersion"]],
  ["resource.k8s.io/v1beta1", "DeviceClass", undefined, []],
])("%s %s on %s", async (apiVersion, kind, kubeVersion, expected) => {
  expect(briefs(RULE, await checkInline([SETTINGS], [plain(apiVersion, kind)], { kubeVersion }))).toEqual(expected);
});

test("names the successor, and says when the target version was assumed", async () => {
  const budget = [plain("policy/v1beta1", "PodDisruptionBudget")];
  const [finding] = findingsOf(RULE, await checkInline(budget, budget, { kubeVersion: undefined }));
  expect(finding?.remedy).toMatch(/policy\/v1,.*--kube-version/);
});

test("refuses a target that is no version", async () => {
  await expect(checkInline([SETTINGS], [SETTINGS], { kubeVersion: "latest" })).rejects.toThrow(
    /not a Kubernetes version/,
  );
});
