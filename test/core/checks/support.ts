import { Readable } from "node:stream";
import type { CheckOptions } from "../../../src/core/checks/rule.js";
import type { JsonObject } from "../../../src/core/primitives/json.js";
import { stringifyJson } from "../../../src/core/primitives/json-text.js";
import type { CheckResult, Finding } from "../../../src/core/release/finding.js";
import {
  type ClusterCheckOptions,
  checkCluster,
  checkOffline,
  type OfflineCheckOptions,
} from "../../../src/engine/index.js";
import { openSource } from "../../../src/inputs/sources/open.js";
import { readObjects } from "../../../src/inputs/sources/read-objects.js";
import type { Source } from "../../../src/inputs/sources/source.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";

/** YAML text, or objects, which stand one to a document. With a ClusterServiceVersion among them they are a bundle. */
export type Inline = string | readonly JsonObject[];

function streamOf(inline: Inline): Readable {
  const text = typeof inline === "string" ? inline : inline.map((object) => stringifyJson(object)).join("\n---\n");
  return Readable.from([Buffer.from(text)]);
}

export function sourceOf(inline: Inline): Promise<Source> {
  return openSource("-", { stdin: streamOf(inline) });
}

type InlineOptions = Omit<OfflineCheckOptions, "objects"> & Partial<CheckOptions> & { objects?: Inline };

/** Runs every rule offline, as `pawl check FROM TO` does. */
export async function checkInline(from: Inline, to: Inline, options: InlineOptions = {}): Promise<CheckResult> {
  const objects =
    options.objects === undefined ? undefined : await readObjects("-", { stdin: streamOf(options.objects) });
  return checkOffline(await sourceOf(from), await sourceOf(to), { kubeVersion: "1.34", ...options, objects });
}

/** Runs every rule against a cluster, as `pawl check SOURCE` does. */
export async function checkInCluster(
  cluster: Cluster,
  to: Inline,
  options: ClusterCheckOptions = {},
): Promise<CheckResult> {
  return checkCluster(cluster, await sourceOf(to), options);
}

export function findingsOf(rule: string, { findings }: CheckResult): Finding[] {
  return findings.filter((finding) => finding.rule === rule);
}
