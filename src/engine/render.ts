import { hasStatus, UnknownKindError } from "../kube/api-error.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import { remoteNamespacesOf } from "../ledger/plan-parts.js";
import { remoteNamespaceOf } from "../ledger/remote.js";
import { digestOf } from "../model/digest.js";
import { type KubeObject, type Ref, refOf } from "../model/object.js";
import { placeRelease } from "../model/placement.js";
import type { Release, ReleaseId } from "../model/release.js";
import { withStringDataEncoded } from "../model/secrets.js";
import type { RenderCluster, Source } from "../sources/source.js";

export interface RenderOptions extends CallOptions {
  id: ReleaseId;
  isUpgrade: boolean;
  /** Absent offline. */
  cluster?: Cluster;
  /** The cluster's own, unless given. */
  kubeVersion?: string;
}

async function renderClusterOf(cluster: Cluster, { signal }: CallOptions): Promise<RenderCluster> {
  const read = (ref: Ref): Promise<KubeObject | undefined> =>
    cluster.get(ref, { signal }).catch((error: unknown) => {
      if (hasStatus(error, 403) || error instanceof UnknownKindError) return undefined;
      throw error;
    });
  return { access: cluster.access, apis: await cluster.discover({ signal }), read };
}

/** A version that is the start of the source's digest would let the data of Secrets in other namespaces be guessed. */
function versionOf({ kind, version, manifests }: Release, source: Source, id: ReleaseId): string {
  if (!/^[0-9a-f]{12}$/.test(version)) return version;
  const namespaces = remoteNamespacesOf({ kind, objects: manifests }, id.namespace);
  if (namespaces.size === 0 || !source.digest.startsWith(version)) return version;
  const shown = manifests.map(({ object }) => (remoteNamespaceOf(object, id.namespace) ? refOf(object) : object));
  return digestOf(shown).slice(0, version.length);
}

/** A source's objects as they would be applied, each with its final identity. */
export async function renderRelease(source: Source, options: RenderOptions): Promise<Release> {
  const { id, isUpgrade, signal } = options;
  const [cluster, kubeVersion] = await Promise.all([
    options.cluster && renderClusterOf(options.cluster, { signal }),
    options.kubeVersion ?? options.cluster?.version({ signal }),
  ]);
  const rendered = await source.render({ id, isUpgrade, cluster, kubeVersion, now: Date.now(), signal });
  const manifests = rendered.manifests.map((manifest) => ({
    ...manifest,
    object: withStringDataEncoded(manifest.object),
  }));
  const release = placeRelease({ ...rendered, manifests }, id.namespace, cluster?.apis);
  return { ...release, version: versionOf(release, source, id) };
}
