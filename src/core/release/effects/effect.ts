import type { KubeObject, Ref } from "../../k8s/object.js";
import type { Manifest } from "../release.js";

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
