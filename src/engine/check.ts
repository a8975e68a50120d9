import { runChecks } from "../checks/run-checks.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import type { CheckResult } from "../model/finding.js";
import { hookOf } from "../model/hooks.js";
import type { KubeObject } from "../model/object.js";
import type { Manifest } from "../model/release.js";
import { offlineFacts } from "../observe/offline.js";
import type { Source } from "../sources/source.js";
import { assess, type RuleOptions } from "./assess.js";
import { evidenceFor } from "./evidence.js";
import { renderRelease } from "./render.js";

const UNNAMED_RELEASE = "release";

interface CommonOptions extends RuleOptions, CallOptions {
  /** The release's name. Against a cluster it is inferred unless given. */
  release?: string;
  namespace?: string;
  /** The Kubernetes version that the new release is to run on, such as `1.34`. A cluster's own unless given. */
  kubeVersion?: string;
}

export interface OfflineCheckOptions extends CommonOptions {
  /** What exists, as `readObjects` gives it. Without it, the old bundle's examples stand in. */
  objects?: readonly Manifest[];
}

export type ClusterCheckOptions = CommonOptions;

/** What upgrading from one source to another would break. Needs no cluster. */
export async function checkOffline(from: Source, to: Source, options: OfflineCheckOptions = {}): Promise<CheckResult> {
  const { kubeVersion, objects, signal } = options;
  const id = { name: options.release ?? UNNAMED_RELEASE, namespace: options.namespace ?? "default" };
  const [previous, release] = await Promise.all([
    renderRelease(from, { id, isUpgrade: false, kubeVersion, signal }),
    renderRelease(to, { id, isUpgrade: true, kubeVersion, signal }),
  ]);
  const facts = offlineFacts(previous, release, { id, kubeVersion, objects });
  const evidence = await evidenceFor(release, facts, options);
  return runChecks({ release, facts, evidence, options: { ...options, installs: false } }, options.waivers);
}

function runsOnUpgrade(hook: KubeObject): boolean {
  return hookOf(hook)?.runs.some(({ operation }) => operation === "upgrade") ?? false;
}

/** What applying a source to a cluster would break, whatever installed what is there. Writes nothing. */
export async function checkCluster(
  cluster: Cluster,
  source: Source,
  options: ClusterCheckOptions = {},
): Promise<CheckResult> {
  const { kubeVersion, signal } = options;
  const id = { name: options.release ?? UNNAMED_RELEASE, namespace: options.namespace ?? cluster.namespace };
  const placed = await renderRelease(source, { id, isUpgrade: true, cluster, kubeVersion, signal });
  const { result } = await assess(cluster, placed, {
    ...options,
    id,
    inventory: new Map(),
    runsHook: runsOnUpgrade,
    installs: false,
  });
  return result;
}
