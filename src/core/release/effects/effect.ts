import type { KubeObject, ObjectKey, Ref } from "../../k8s/object.js";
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

/** What a workload mounts in place of a PVC that it had. */
export type Replacement =
  /** `description` is `an emptyDir`, say. */
  | { type: "empty"; description: string }
  /** A PVC that exists already. `isOwn` if the release or its StatefulSet made it, and not somebody who filled it. */
  | { type: "existing"; claim: Ref; isOwn: boolean }
  | { type: "sub-path"; before: string; after: string }
  /** A volume that may hold anything, such as a hostPath. */
  | { type: "other" }
  | { type: "none" };

/** Something that Kubernetes would do as a result of a plan, beyond what the plan asks for. */
export type Effect =
  /** The garbage collector would delete these Namespaces, CRDs, PersistentVolumes and PVCs after their owner. */
  | { type: "cascade"; object: KubeObject; data: KubeObject[] }
  /** The same, for PVCs that pawl takes their owners off first. */
  | { type: "detached"; object: KubeObject; claims: Ref[] }
  | { type: "scale-down"; manifest: Manifest; from: number; to: number; claims: Ref[] }
  | { type: "stranded"; manifest: Manifest; claims: Ref[]; replacement: Replacement }
  /** `claims` are those of the workloads that use the keys. */
  | { type: "regenerated"; manifest: Manifest; keys: string[]; workloads: Ref[]; claims: Ref[] }
  | { type: "in-use"; object: KubeObject; users: Ref[] }
  | { type: "address-released"; object: KubeObject; addresses: string[] }
  /** A Secret would go, and the PVCs that it may open, or the custom resources that name it, would stay. */
  | { type: "secret-needed"; object: KubeObject; neededBy: Ref[] }
  /** The same for one that the garbage collector would delete. Its operator would only own it again, so it is saved. */
  | { type: "secret-collected"; object: KubeObject; neededBy: Ref[] };

export type EffectOf<Type extends Effect["type"]> = Extract<Effect, { type: Type }>;
