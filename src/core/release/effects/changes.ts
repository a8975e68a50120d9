import type { KubeObject, ObjectKey } from "../../k8s/object.js";
import type { NotChecked } from "../finding.js";
import type { Manifest, ReleaseId } from "../release.js";

/** An object that a plan applies. */
export interface Write {
  manifest: Manifest;
  /** Absent if the plan creates it. */
  live: KubeObject | undefined;
  /** Its last manifest, where the release had it and it has since been deleted by hand. */
  lost?: KubeObject;
  /** The object afterwards: the server's dry run where there is one, and else the manifest. */
  result: KubeObject;
}

/** What a plan asks of the API server. */
export interface Changes {
  id: ReleaseId;
  /** The live objects that it deletes, the hooks that it runs anew among them. */
  deleted: readonly KubeObject[];
  /** The live objects that a repair deletes and creates again. What they own is attached to the new ones. */
  recreated: readonly KubeObject[];
  written: readonly Write[];
  /** All of the release's objects afterwards, changed or not. */
  wanted: readonly KubeObject[];
  /** The ConfigMaps among `deleted` that hold a generated value, and so may open data as a Secret may. */
  generated?: ReadonlySet<ObjectKey>;
  /** The kinds of the release's CRDs, as `Kind.group`. Pawl detaches their objects from a built-in owner that goes. */
  ownKinds: ReadonlySet<string>;
}

/** The rest of the cluster, as far as the changes can reach it. */
export interface Related {
  /** Of owners and PVCs, the metadata is enough. */
  objects: readonly KubeObject[];
  /** The namespaces whose PVCs are all among `objects`. Elsewhere, a PVC that a live workload mounts is taken to exist. */
  claimsListedIn: ReadonlySet<string | undefined>;
  /** The UIDs of owners that no longer exist, or are being deleted. */
  absentOwners: ReadonlySet<string>;
  /** What could not be read. */
  gaps: readonly NotChecked[];
}

export const NOTHING_RELATED: Related = { objects: [], claimsListedIn: new Set(), absentOwners: new Set(), gaps: [] };

export function deletionOf(id: ReleaseId, deleted: readonly KubeObject[], ownKinds: ReadonlySet<string>): Changes {
  return { id, deleted, recreated: [], written: [], wanted: [], ownKinds };
}

/** `claimsListedIn` holds `undefined` where the whole cluster was listed. */
export function areClaimsListed({ claimsListedIn }: Related, namespace: string | undefined): boolean {
  return claimsListedIn.has(undefined) || claimsListedIn.has(namespace);
}
