import { NODE, STORAGE_CLASS } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { timestampOf } from "../../../core/primitives/index.js";

export const NODE_NAME = "sandbox";

export const PROVISIONER = "sandbox.pawl.dev/simulated";

// EndpointSlices refuse loopback addresses. 240.0.0.0/4 is reserved and not routed, and the API server's way to pods
// and nodes is closed besides.
export const NODE_IP = "240.0.0.1";

export function podIp(serial: number): string {
  return `241.${(serial >> 16) & 255}.${(serial >> 8) & 255}.${serial & 255}`;
}

/** The Node and the default StorageClass. */
export function nodeObjects(version: string): KubeObject[] {
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const capacity = { cpu: "1000", memory: "4Ti", "ephemeral-storage": "100Ti", pods: "10000" };
  const now = timestampOf(Date.now());
  const labels = {
    "kubernetes.io/hostname": NODE_NAME,
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": architecture,
    "beta.kubernetes.io/os": "linux",
    // The only node of a cluster has every role.
    "node-role.kubernetes.io/control-plane": "",
    "node-role.kubernetes.io/master": "",
    "node-role.kubernetes.io/worker": "",
  };
  const ready = { type: "Ready", status: "True", reason: "Simulated", message: "no container runs on this node" };
  return [
    {
      ...NODE,
      metadata: { name: NODE_NAME, labels },
      status: {
        capacity,
        allocatable: capacity,
        addresses: [{ type: "InternalIP", address: NODE_IP }],
        conditions: [{ ...ready, lastHeartbeatTime: now, lastTransitionTime: now }],
        nodeInfo: { kubeletVersion: `v${version}`, operatingSystem: "linux", architecture, osImage: "pawl sandbox" },
      },
    },
    {
      ...STORAGE_CLASS,
      metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
      provisioner: PROVISIONER,
      allowVolumeExpansion: true,
    },
  ];
}
