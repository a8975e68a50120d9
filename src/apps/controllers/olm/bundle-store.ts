import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject, Ref } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, parseJson, stringifyJson } from "../../../core/primitives/index.js";
import { jsonEqual, numberAt, stringAt } from "../../../core/primitives/json.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { ownedBy } from "../../../io/runtime/owners.js";
import { applyUnless } from "../guarded-apply.js";
import { namespaceOf, PREFIX } from "./api.js";
import type { BundleObjects } from "./operator-source.js";

// A CSV's bundle is kept beside it, so that no catalog is needed to fix or reconfigure what is installed.

export const COMPANION_LABEL = `${PREFIX}bundle-store`;
const FORMAT = 1;
const PART_BYTES = 700_000;

function partRef(csv: KubeObject, index: number): Ref {
  return {
    ...SECRET,
    namespace: namespaceOf(csv),
    name: `pawl-bundle-${digestOf(csv.metadata.uid).slice(0, 16)}-${index}`,
  };
}

/** The first part is written last, so that it stands for all. The Secrets go with the CSV. */
export async function saveBundleObjects(
  cluster: Cluster,
  csv: KubeObject,
  bundleObjects: BundleObjects,
): Promise<void> {
  const bytes = await promisify(gzip)(stringifyJson({ format: FORMAT, ...bundleObjects }));
  const count = Math.ceil(bytes.length / PART_BYTES);
  for (let index = count - 1; index >= 0; index--) {
    const content = bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES).toString("base64");
    const metadata = { name: partRef(csv, index).name, labels: { [COMPANION_LABEL]: "true" } };
    const data = { content, parts: btoa(String(count)) };
    const part = ownedBy(csv, { ...SECRET, metadata, type: `${PREFIX}bundle`, data });
    await applyUnless(cluster, part, (present) => jsonEqual(present.data, data));
  }
}

export async function hasBundleObjects(cluster: Cluster, csv: KubeObject): Promise<boolean> {
  return (await cluster.get(partRef(csv, 0), { metadataOnly: true })) !== undefined;
}

/** Undefined if none are stored. */
export async function loadBundleObjects(cluster: Cluster, csv: KubeObject): Promise<BundleObjects | undefined> {
  const first = await cluster.get(partRef(csv, 0));
  if (!first) return undefined;
  const decoded = (part: KubeObject | undefined, key: string): Buffer =>
    Buffer.from(stringAt(part, "data", key) ?? "", "base64");
  const parts = [decoded(first, "content")];
  for (let index = 1; index < Number(decoded(first, "parts").toString()); index++) {
    const part = await cluster.get(partRef(csv, index));
    if (!part) break;
    parts.push(decoded(part, "content"));
  }
  const where = `the bundle of ${csv.metadata.name}, stored in secret/${first.metadata.name},`;
  const text = await promisify(gunzip)(Buffer.concat(parts)).catch(() => {
    throw new InputError(`${where} is damaged; delete that Secret to have the bundle fetched again`);
  });
  const stored = parseJson(text.toString());
  if (numberAt(stored, "format") !== FORMAT) throw new InputError(`${where} was written by a newer pawl`);
  return stored as BundleObjects;
}
