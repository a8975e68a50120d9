import { hookOf } from "../../core/k8s/hooks.js";
import { groupKindOf, type KubeObject, refOf } from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import type { Finding } from "../../core/release/finding.js";
import type { Manifest } from "../../core/release/release.js";

const ARGO_HOOK = "argocd.argoproj.io/hook";
const HELM_HOOK = "helm.sh/hook";
/** The API server's own cut, which leaves room for five characters in a name of 63. */
const MAX_PREFIX_LENGTH = 58;

function hookAnnotationOf({ metadata }: KubeObject): string {
  return metadata.annotations?.[ARGO_HOOK]?.trim() ? ARGO_HOOK : HELM_HOOK;
}

/** A generated name gave a fresh object on each run. Under a stable one, the last run's object has to go first. */
function replacedOnEachRun(object: KubeObject): Record<string, string> {
  const annotations = object.metadata.annotations ?? {};
  if (hookOf(object)?.deleteBeforeCreation) return annotations;
  const hook = hookAnnotationOf(object);
  const policy = hook === ARGO_HOOK ? "BeforeHookCreation" : "before-hook-creation";
  return { ...annotations, [`${hook}-delete-policy`]: `${annotations[`${hook}-delete-policy`]},${policy}` };
}

/** Names each hook that has only `generateName`, the same in every version, so that a resume and a prune find it. */
export function withHookNames(manifests: readonly Manifest[]): Manifest[] {
  const counts = new Map<string, number>();
  return manifests.map((manifest) => {
    const { object } = manifest;
    if (object.metadata.name !== "") return manifest;
    const { generateName, ...metadata } = object.metadata;
    const prefix = String(generateName).slice(0, MAX_PREFIX_LENGTH);
    const family = `${groupKindOf(object)}/${prefix}`;
    counts.set(family, (counts.get(family) ?? 0) + 1);
    const name = prefix + digestOf([family, counts.get(family)]).slice(0, 5);
    return {
      ...manifest,
      object: { ...object, metadata: { ...metadata, name, annotations: replacedOnEachRun(object) } },
    };
  });
}

/** The note for a hook that pawl never runs; undefined for any other object. */
export function skippedHookNote({ object, origin }: Manifest): Finding | undefined {
  if (hookOf(object)?.runs.length !== 0) return undefined;
  const annotation = hookAnnotationOf(object);
  return {
    rule: "hook-skipped",
    severity: "info",
    object: refOf(object),
    message: `is not installed: pawl does not run "${object.metadata.annotations?.[annotation]}" hooks`,
    remedy: "If you need it, run it yourself at the right moment.",
    origin,
  };
}
