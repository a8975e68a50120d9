import { gunzipSync } from "node:zlib";
import { SECRET } from "../../../src/core/k8s/kinds.js";
import type { Cluster } from "../../../src/engine/index.js";
import { listAll } from "../../../src/io/kube/reading.js";

export function storedIn(cluster: Cluster, namespace: string): Promise<any[]> {
  return listAll({ cluster }, { ...SECRET, namespace }, { labelSelector: "pawl.dev/ledger" });
}

/** All that a reader of the namespace's Secrets learns from pawl's. */
export async function textIn(cluster: Cluster, namespace: string): Promise<string> {
  return (await storedIn(cluster, namespace)).map(({ data }) => gunzipSync(Buffer.from(data.content, "base64"))).join();
}
