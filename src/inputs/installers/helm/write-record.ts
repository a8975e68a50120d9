import { gzipSync } from "node:zlib";
import { isHelmHook, waveOf } from "../../../core/k8s/hooks.js";
import { SECRET } from "../../../core/k8s/kinds.js";
import { type KubeObject, type Ref, withMetadata } from "../../../core/k8s/object.js";
import { PawlError, stringifyJson } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { bareObject } from "../../../core/release/ownership/labels.js";
import { describeRelease, type Manifest, type Release, type ReleaseId } from "../../../core/release/release.js";
import { valuesYaml } from "../../sources/helm/values.js";
import { MAX_SECRET_BYTES } from "./upgrade.js";

const EVENTS = "helm.sh/hook";

export interface RevisionToRecord {
  revision: number;
  version: string;
  release: Release;
  serverSide: boolean;
}

function yamlOf({ object }: Manifest): string {
  return valuesYaml(object);
}

function hookEntryOf(manifest: Manifest): JsonObject {
  const { kind, metadata } = manifest.object;
  const words = (key: string): string[] =>
    metadata.annotations?.[key]?.split(",").map((word) => word.trim().toLowerCase()) ?? [];
  return {
    name: metadata.name,
    kind,
    manifest: yamlOf(manifest),
    events: words(EVENTS),
    weight: waveOf(manifest.object),
    delete_policies: words(`${EVENTS}-delete-policy`),
    last_run: { phase: "" },
  };
}

function recordRefOf({ name, namespace }: ReleaseId, revision: number): Ref {
  return { ...SECRET, namespace, name: `sh.helm.release.v1.${name}.v${revision}` };
}

/** The Secret in which Helm would have stored this revision. Its chart has no templates, which no upgrade reads. */
export function helmRecordOf(
  id: ReleaseId,
  { revision, version, release, serverSide }: RevisionToRecord,
  now: Date,
): KubeObject {
  const { values, manifests } = release;
  const ordinary = manifests.filter(({ object, beforeHooks }) => !beforeHooks && !isHelmHook(object));
  const time = now.toISOString();
  const stored = stringifyJson({
    name: id.name,
    namespace: id.namespace,
    version: revision,
    info: { first_deployed: time, last_deployed: time, status: "deployed", description: "Handed over by pawl" },
    chart: {
      metadata: { apiVersion: "v2", name: values?.chart || id.name, version, appVersion: values?.appVersion },
      templates: [],
      values: values?.defaults ?? {},
    },
    config: values?.supplied ?? {},
    manifest: ordinary.map((manifest) => `---\n${yamlOf(manifest)}\n`).join(""),
    hooks: manifests.filter(({ object }) => isHelmHook(object)).map(hookEntryOf),
    apply_method: serverSide ? "ssa" : "csa",
  });
  const packed = gzipSync(stored, { level: 9 }).toString("base64");
  if (packed.length > MAX_SECRET_BYTES)
    throw new PawlError(`Helm cannot hold ${describeRelease(id)}: its record would pass the 1 MiB of a Secret`);
  const labels = { name: id.name, owner: "helm", status: "deployed", version: String(revision) };
  return {
    ...withMetadata(bareObject(recordRefOf(id, revision)), { labels }),
    type: "helm.sh/release.v1",
    data: { release: Buffer.from(packed).toString("base64") },
  };
}
