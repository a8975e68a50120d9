import { PVC, STORAGE_CLASS, VOLUME } from "../../../core/k8s/kinds.js";
import { selectorMatches } from "../../../core/k8s/label-selector.js";
import { type KubeObject, keyOf, type ObjectKey, type Ref, refOf } from "../../../core/k8s/object.js";
import { requirementsOf } from "../../../core/k8s/pod-requirements.js";
import { type JsonObject, jsonEqual, objectAt, stringAt, stringsAt, valueAt } from "../../../core/primitives/json.js";
import type { Cluster } from "../../kube/cluster.js";
import type { Informer } from "../../runtime/informer.js";
import { warn } from "./events.js";
import { PROVISIONER } from "./registration.js";

function claimOf(volume: KubeObject): Ref | undefined {
  const [namespace, name] = ["namespace", "name"].map((field) => stringAt(volume, "spec", "claimRef", field));
  return name === undefined ? undefined : { ...PVC, namespace, name };
}

function classOf(object: KubeObject): string {
  return stringAt(object, "spec", "storageClassName") ?? "";
}

/** Whether the PVC may have this existing volume. Sizes are not compared. */
function suits(volume: KubeObject, claim: KubeObject): boolean {
  const wanted = stringAt(claim, "spec", "volumeName");
  if (wanted && wanted !== volume.metadata.name) return false;
  const holder = claimOf(volume);
  if (holder) {
    const uid = stringAt(volume, "spec", "claimRef", "uid");
    return keyOf(holder) === keyOf(claim) && (!uid || uid === claim.metadata.uid);
  }
  const modes = stringsAt(volume, "spec", "accessModes");
  return (
    !volume.metadata.deletionTimestamp &&
    classOf(volume) === classOf(claim) &&
    stringsAt(claim, "spec", "accessModes").every((mode) => modes.includes(mode)) &&
    selectorMatches(objectAt(claim, "spec", "selector"), volume.metadata.labels)
  );
}

function volumeFor(claim: KubeObject, storageClass: KubeObject): KubeObject {
  const name = `pvc-${claim.metadata.uid}`;
  return {
    ...VOLUME,
    metadata: { name, annotations: { "pv.kubernetes.io/provisioned-by": PROVISIONER } },
    spec: {
      claimRef: { ...refOf(claim), uid: claim.metadata.uid },
      capacity: valueAt(claim, "spec", "resources", "requests"),
      accessModes: valueAt(claim, "spec", "accessModes"),
      volumeMode: valueAt(claim, "spec", "volumeMode"),
      storageClassName: storageClass.metadata.name,
      persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
      csi: { driver: "sandbox.pawl.dev", volumeHandle: name },
    },
  };
}

/** Does for PVCs and volumes what the binder and a provisioner would. No volume holds any data. */
export class Storage {
  readonly #cluster: Cluster;
  readonly #informers: { pods: Informer; volumes: Informer };
  readonly #signal: AbortSignal;
  readonly #warned = new Set<string>();

  constructor(cluster: Cluster, informers: { pods: Informer; volumes: Informer }, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#informers = informers;
    this.#signal = signal;
  }

  async reconcileClaim(key: string, claim: KubeObject | undefined): Promise<void> {
    if (!claim) this.#warned.delete(key);
    if (!claim || claim.metadata.deletionTimestamp) return;
    if (stringAt(claim, "status", "phase") === "Bound") return this.#markBound(claim);
    const volume = this.#informers.volumes.known().find((candidate) => suits(candidate, claim));
    if (!volume) return this.#provision(key, claim);

    // The volume is taken first, at the version that was seen, so that two PVCs cannot share it.
    const { name, resourceVersion } = volume.metadata;
    const claimRef = { ...refOf(claim), uid: claim.metadata.uid };
    await this.#patch(volume, { metadata: { resourceVersion }, spec: { claimRef } });
    await this.#patch(claim, { spec: { volumeName: name } });
    await this.#markBound(claim);
  }

  async reconcileVolume(volume: KubeObject | undefined): Promise<void> {
    if (!volume) return;
    const [holder, holderUid] = [claimOf(volume), stringAt(volume, "spec", "claimRef", "uid")];
    let phase = "Available";
    if (holder && holderUid) {
      // Asked of the server, since a volume is deleted on this answer.
      const claim = await this.#cluster.get(holder, { signal: this.#signal });
      phase = claim?.metadata.uid === holderUid ? "Bound" : "Released";
    }
    if (phase !== stringAt(volume, "status", "phase")) await this.#patch(volume, { status: { phase } }, "status");
    if (phase === "Released" && stringAt(volume, "spec", "persistentVolumeReclaimPolicy") === "Delete") {
      await this.#cluster.delete(refOf(volume), { preconditions: { uid: volume.metadata.uid }, signal: this.#signal });
    }
  }

  async #provision(key: string, claim: KubeObject): Promise<void> {
    const name = classOf(claim);
    if (name === "" || stringAt(claim, "spec", "volumeName")) return;
    const storageClass = await this.#cluster.get({ ...STORAGE_CLASS, name }, { signal: this.#signal });
    if (!storageClass) {
      const warning = { reason: "ProvisioningFailed", message: `storageclass.storage.k8s.io "${name}" not found` };
      if (!this.#warned.has(key)) await warn(this.#cluster, claim, warning, this.#signal);
      this.#warned.add(key);
      return;
    }
    if (storageClass.provisioner === "kubernetes.io/no-provisioner") return;
    if (storageClass.volumeBindingMode === "WaitForFirstConsumer" && !this.#hasConsumer(keyOf(claim))) return;
    await this.#cluster.create(volumeFor(claim, storageClass), { signal: this.#signal });
  }

  #hasConsumer(claim: ObjectKey): boolean {
    return this.#informers.pods.known().some((pod) => requirementsOf(pod).some(({ ref }) => keyOf(ref) === claim));
  }

  /** The capacity follows the request, which is all that expanding a simulated volume takes. */
  async #markBound(claim: KubeObject): Promise<void> {
    const capacity = valueAt(claim, "spec", "resources", "requests");
    if (jsonEqual(capacity, valueAt(claim, "status", "capacity"))) return;
    const status = { phase: "Bound", accessModes: valueAt(claim, "spec", "accessModes"), capacity };
    await this.#patch(claim, { status }, "status");
  }

  async #patch(object: KubeObject, change: JsonObject, subresource?: string): Promise<void> {
    const body = { metadata: { uid: object.metadata.uid }, ...change };
    await this.#cluster.patch(refOf(object), { type: "merge", body }, { subresource, signal: this.#signal });
  }
}
