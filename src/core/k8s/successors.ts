import { jsonEqual, objectsAt, stringAt, stringMapAt } from "../primitives/json.js";
import { imageRefOf } from "./image.js";
import type { KubeObject } from "./object.js";
import { podSpecOf } from "./workload.js";

const SIDECAR = /rbac-proxy|oauth2?-proxy|sidecar|reloader|istio-proxy|linkerd-proxy/;
/** Names that many unrelated operators have, for an image, a workload or a label. */
const COMMON_NAME = /^(?:operator|controller|manager|controller-manager|server|agent|app)$/;

/** The last part of each main container's repository, which a mirror keeps, or all of it where that says nothing. */
export function programsOf(workload: KubeObject): string[] {
  const all = objectsAt(podSpecOf(workload), "containers").flatMap((container) => {
    const repository = imageRefOf(stringAt(container, "image") ?? "")?.repository;
    const program = repository?.split("/").at(-1) ?? "";
    return (COMMON_NAME.test(program) ? repository : program) || [];
  });
  const main = all.filter((program) => !SIDECAR.test(program));
  return main.length > 0 ? main : all;
}

/** Whether one's image is called like the other's with more to it: `postgresql` and `postgres`, or `NAME-ubi`. */
export function runsVariantOf(a: KubeObject, b: KubeObject): boolean {
  return programsOf(a).some((one) => programsOf(b).some((other) => one.startsWith(other) || other.startsWith(one)));
}

/** Whether a workload that comes is one that goes, under another name, kind or namespace. */
export function isRenamed(old: KubeObject, next: KubeObject): boolean {
  const labels = stringMapAt(old, "spec", "selector", "matchLabels");
  const isTelling = Object.values(labels).some((value) => !COMMON_NAME.test(value));
  return (
    old.metadata.name === next.metadata.name ||
    (isTelling && jsonEqual(labels, stringMapAt(next, "spec", "selector", "matchLabels"))) ||
    programsOf(next).some((program) => programsOf(old).includes(program))
  );
}
