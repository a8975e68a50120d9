import { isBefore, NEWEST_KUBE_VERSION, VALIDATES_AS } from "../../k8s/kube-version.js";
import type { Rule } from "../rule.js";

export const kubeVersionUnknown: Rule = {
  name: "kube-version-unknown",
  summary: "A target Kubernetes version that is newer than pawl knows",
  *check({ facts: { id, kubeVersion } }) {
    if (kubeVersion === undefined || !isBefore(NEWEST_KUBE_VERSION, kubeVersion)) return;
    yield {
      severity: "warning",
      object: { apiVersion: "pawl.dev/v1", kind: "Release", ...id },
      message: `is checked for Kubernetes ${kubeVersion}, but pawl knows what Kubernetes removes and restricts only up to ${NEWEST_KUBE_VERSION}, and validates schemas as ${VALIDATES_AS} does`,
      remedy: `Upgrade pawl, or read Kubernetes' deprecation guide for the versions after ${NEWEST_KUBE_VERSION}.`,
    };
  },
};
