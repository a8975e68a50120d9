import { removalOf, targetVersion, typeNameOf } from "../api-history.js";
import { placeOf, type Rule } from "../rule.js";

export const apiRemoved: Rule = {
  name: "api-removed",
  summary: "An object written in an API that the target Kubernetes version no longer has",
  *check({ release, facts }) {
    const assumed = facts.kubeVersion === undefined ? " If your cluster is older, say so with --kube-version." : "";
    for (const manifest of release.manifests) {
      const removal = removalOf(manifest.object, facts);
      if (!removal) continue;
      const { since, successor } = removal;
      const remedy = successor ? `Write it in ${successor}, whose fields may differ.` : "Remove it from the release.";
      yield {
        severity: "error",
        ...placeOf(manifest, ["apiVersion"]),
        message: `${typeNameOf(manifest.object)} was removed in Kubernetes ${since}, and the target is ${targetVersion(facts)}`,
        remedy: remedy + assumed,
      };
    }
  },
};
