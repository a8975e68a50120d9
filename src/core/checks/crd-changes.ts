import { type CrdShape, type CrdVersion, crdShape, storageVersionOf } from "../k8s/crd.js";
import { CRD, isKind } from "../k8s/kinds.js";
import { keyOf } from "../k8s/object.js";
import { jsonEqual } from "../primitives/json.js";
import type { Manifest } from "../release/release.js";
import type { Upgrade } from "./rule.js";

/** A CRD that exists, and that the release would write. */
export interface CrdChange {
  manifest: Manifest;
  before: CrdShape;
  after: CrdShape;
}

export function crdChanges({ release, facts }: Upgrade): CrdChange[] {
  return release.manifests.flatMap((manifest) => {
    const key = keyOf(manifest.object);
    const live = facts.live.get(key);
    if (!live || !isKind(live, CRD) || facts.upToDate.has(key) || facts.shared.has(key)) return [];
    // The server's own merge also holds what the manifest leaves to others, such as an injected converter.
    const dryRun = facts.dryRuns.get(manifest);
    const after = crdShape(dryRun?.outcome === "accepted" ? dryRun.result : manifest.object);
    return [{ manifest, before: crdShape(live), after }];
  });
}

export function versionNamed(crd: CrdShape, name: string): CrdVersion | undefined {
  return crd.versions.find((version) => version.name === name);
}

export function serves(crd: CrdShape, name: string): boolean {
  return versionNamed(crd, name)?.served ?? false;
}

/** The versions in which objects may be stored. A manifest has no status, so it shows only the current one. */
function storedVersionsOf(crd: CrdShape): string[] {
  return [...new Set([...crd.storedVersions, storageVersionOf(crd)])].filter((name) => name !== "");
}

export function droppedStoredVersions({ before, after }: CrdChange): string[] {
  return storedVersionsOf(before).filter((name) => !versionNamed(after, name));
}

/** Whether the server would treat an object of this version exactly as it does now. */
export function treatsAlike({ before, after }: CrdChange, name: string): boolean {
  const essence = (crd: CrdShape): unknown => ({ ...versionNamed(crd, name), storage: undefined, prunes: crd.prunes });
  return jsonEqual(essence(before), essence(after));
}
