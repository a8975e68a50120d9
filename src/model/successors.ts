import { imageRefOf } from "./image.js";
import { jsonEqual, objectsAt, stringAt, valueAt } from "./json.js";
import type { KubeObject } from "./object.js";
import { podSpecOf } from "./workload.js";

const SIDECAR = /rbac-proxy|oauth2?-proxy|sidecar|reloader|istio-proxy|linkerd-proxy/;

/** The last part of each main container's repository, which a mirror keeps. */
function programsOf(workload: KubeObject): string[] {
  const all = objectsAt(podSpecOf(workload), "containers").flatMap(
    (container) =>
      imageRefOf(stringAt(container, "image") ?? "")
        ?.repository.split("/")
        .at(-1) ?? [],
  );
  const main = all.filter((program) => !SIDECAR.test(program));
  return main.length > 0 ? main : all;
}

/** Whether a workload that comes is one that goes, under another name, kind or namespace. */
export function isRenamed(old: KubeObject, next: KubeObject): boolean {
  const selector = valueAt(old, "spec", "selector");
  return (
    old.metadata.name === next.metadata.name ||
    (selector !== undefined && jsonEqual(selector, valueAt(next, "spec", "selector"))) ||
    programsOf(next).some((program) => programsOf(old).includes(program))
  );
}
