import { hookOf } from "../../core/k8s/hooks.js";
import { DEPLOYMENT, isKind } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { isWorkload, podSpecOf, podTemplateOf } from "../../core/k8s/workload.js";
import { objectsAt, stringAt } from "../../core/primitives/json.js";

const VERSION_LABEL = "app.kubernetes.io/version";
const SIDECAR = /rbac-proxy|oauth2?-proxy|sidecar|reloader|istio-proxy|linkerd-proxy/;
const OPERATOR = /operator|manager|controller/;

/** `latest` and `main` say nothing about which release this is. */
function isTelling(version: string | undefined): version is string {
  return version !== undefined && /\d/.test(version);
}

function commonLabel(holders: readonly unknown[]): string | undefined {
  const versions = new Set(
    holders.map((holder) => stringAt(holder, "metadata", "labels", VERSION_LABEL)).filter(isTelling),
  );
  return versions.size === 1 ? [...versions][0] : undefined;
}

function operatorTag(workloads: readonly KubeObject[]): string | undefined {
  const candidates = workloads.flatMap((workload) => {
    const main = stringAt(
      podTemplateOf(workload),
      "metadata",
      "annotations",
      "kubectl.kubernetes.io/default-container",
    );
    return objectsAt(podSpecOf(workload), "containers").map((container) => {
      const name = stringAt(container, "name") ?? "";
      const [repository = "", tag] = (stringAt(container, "image")?.split("@")[0]?.split("/").at(-1) ?? "").split(":");
      // In falling order of weight.
      const signs = [
        !SIDECAR.test(`${name} ${repository}`),
        repository.includes("operator"),
        OPERATOR.test(`${name} ${repository}`),
        OPERATOR.test(workload.metadata.name),
        name === main,
        isKind(workload, DEPLOYMENT),
      ];
      return { tag, score: signs.reduce((score, sign) => score * 2 + Number(sign), 0) };
    });
  });
  const tag = candidates.sort((a, b) => b.score - a.score)[0]?.tag;
  return isTelling(tag) ? tag : undefined;
}

/** The version that objects imply: the label that they agree on, else the tag of the operator's image. */
export function impliedVersion(objects: readonly KubeObject[]): string | undefined {
  const workloads = objects.filter((object) => isWorkload(object) && !hookOf(object));
  return commonLabel([...workloads, ...workloads.map(podTemplateOf)]) ?? commonLabel(objects) ?? operatorTag(workloads);
}
