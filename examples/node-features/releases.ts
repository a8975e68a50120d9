import type { Release } from "../packaging/release.js";
import { crdsOf, DISCOVERY, imageOf, type Version } from "./api.js";
import { operatorOf } from "./operator/operator.js";
import { WORKER, WORKER_PERMISSIONS } from "./operator/workers.js";

function releaseOf(version: Version): Release {
  return {
    package: "node-features",
    version,
    description: "Labels each node with the features of its CPU, kernel and PCI devices.",
    operator: operatorOf(version),
    image: imageOf(version),
    crds: crdsOf(version),
    samples: [{ ...DISCOVERY, metadata: { name: "default" }, spec: { sources: ["cpu", "kernel", "pci"] } }],
    accounts: { [WORKER]: WORKER_PERMISSIONS },
  };
}

export const RELEASES: Record<Version, Release> = {
  "1.0.0": releaseOf("1.0.0"),
  "2.0.0": { ...releaseOf("2.0.0"), replaces: "1.0.0" },
};
