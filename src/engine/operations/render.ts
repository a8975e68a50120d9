import { refOf } from "../../core/k8s/object.js";
import { withStringDataEncoded } from "../../core/k8s/secrets.js";
import { digestOf } from "../../core/primitives/digest.js";
import { placeRelease } from "../../core/release/placement.js";
import type { Release, ReleaseId } from "../../core/release/release.js";
import type { UpgradeMethod } from "../../core/release/upgrade-method.js";
import type { RenderContext, Source } from "../../inputs/sources/source.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { remoteNamespacesOf } from "../ledger/plan-parts.js";
import { remoteNamespaceOf } from "../ledger/remote.js";
import { liveReader } from "../observe/live-reader.js";

export interface RenderOptions extends CallOptions, Pick<RenderContext, "revision" | "apiVersions"> {
  method?: UpgradeMethod;
  id: ReleaseId;
  isUpgrade: boolean;
  /** Absent offline. */
  cluster?: Cluster;
  /** The cluster's own, unless given. */
  kubeVersion?: string;
}

/** A version that is the start of the source's digest would let the data of Secrets in other namespaces be guessed. */
function versionOf({ kind, version, manifests }: Release, source: Source, id: ReleaseId): string {
  if (!/^[0-9a-f]{12}$/.test(version)) return version;
  const namespaces = remoteNamespacesOf({ kind, objects: manifests }, id.namespace);
  if (namespaces.size === 0 || !source.digest.startsWith(version)) return version;
  const shown = manifests.map(({ object }) => (remoteNamespaceOf(object, id.namespace) ? refOf(object) : object));
  return digestOf(shown).slice(0, version.length);
}

export async function renderContextOf(options: RenderOptions): Promise<RenderContext> {
  const { id, isUpgrade, method, revision = method?.revision, apiVersions = [], signal } = options;
  const [cluster, kubeVersion] = await Promise.all([
    options.cluster && liveReader({ cluster: options.cluster, signal }),
    options.kubeVersion ?? options.cluster?.version({ signal }),
  ]);
  const context = {
    id,
    cluster,
    kubeVersion,
    apiVersions,
    mayBeEmpty: method?.stored !== undefined,
    now: Date.now(),
    signal,
  };
  if (method?.onlyTemplates) return { ...context, isUpgrade: false, skipsCrds: true, skipsLookup: true };
  return { ...context, isUpgrade, revision, skipsCrds: method?.crds === "skip" };
}

/** A source's objects as they would be applied, each with its final identity. */
export async function renderRelease(source: Source, options: RenderOptions): Promise<Release> {
  const context = await renderContextOf(options);
  const { id, cluster } = context;
  const rendered = await source.render(context);
  const manifests = rendered.manifests.map((manifest) => ({
    ...manifest,
    object: withStringDataEncoded(options.method?.asSeen?.(manifest.object) ?? manifest.object),
  }));
  const release = placeRelease({ ...rendered, manifests }, id.namespace, cluster?.apis);
  return { ...release, version: versionOf(release, source, id) };
}
