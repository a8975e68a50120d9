import { crdShape, resourcesServedBy } from "../../../core/k8s/crd.js";
import { endsRelease } from "../../../core/k8s/hooks.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { groupOf, type TypeRef, versionOf } from "../../../core/k8s/object.js";
import { PawlError } from "../../../core/primitives/index.js";
import type { ReleaseId } from "../../../core/release/release.js";
import type { Api, Catalog, Operator } from "../../../inputs/repositories/olm/catalog.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { Reader } from "../../../io/kube/reading.js";
import { Ledger } from "../../ledger/ledger.js";
import type { StoredPlan } from "../../ledger/record.js";
import { listReleases } from "../../ledger/status.js";

/** What a release's ledger says that it is. */
export interface Standing {
  id: ReleaseId;
  /** The bundle of its last revision that succeeded. */
  operator?: Operator;
  /** The bundle of a later revision, which did not. */
  attempted?: Operator;
  /** The channel that it follows, if one was ever named. */
  channel?: string;
  /** It was last made from something other than a bundle. */
  isForeign?: boolean;
}

export function apiOf({ apiVersion, kind }: TypeRef): Api {
  return { group: groupOf(apiVersion), version: versionOf(apiVersion), kind };
}

/** The catalog knows more than the ledger, such as the packages that a bundle needs. */
function operatorOf({ bundle, objects }: StoredPlan, version: string, catalog: Catalog): Operator | undefined {
  if (!bundle) return undefined;
  const { csvName: name, packageName, requiredApis, ownedCrds } = bundle;
  const packages = [...catalog.packages.values()].filter((each) => each.name === (packageName ?? each.name));
  const known = packages.find(({ bundles }) => bundles.has(name))?.bundles.get(name);
  if (known) return known;
  const crds = objects.filter(({ object }) => isKind(object, CRD) && ownedCrds.includes(object.metadata.name));
  return {
    name,
    packageName: packageName ?? name.replace(/\.v?\d.*/, ""),
    version,
    provides: crds.flatMap(({ object }) => resourcesServedBy(crdShape(object)).map(apiOf)),
    requires: requiredApis.map((type) => ({ type: "api", api: apiOf(type) })),
  };
}

export async function standingOf({ cluster, signal }: Reader, id: ReleaseId, catalog: Catalog): Promise<Standing> {
  const ledger = await Ledger.open(cluster, id, { signal });
  const all = ledger.revisions;
  const revisions = all.slice(all.findLastIndex(({ operation }) => endsRelease(operation)) + 1);
  const [good, latest] = [revisions.findLast(({ state }) => state === "succeeded"), revisions.at(-1)];
  const [operator, attempted] = await Promise.all(
    [good, latest === good ? undefined : latest].map(
      async (revision) => revision && operatorOf(await ledger.planOf(revision, { signal }), revision.version, catalog),
    ),
  );
  const isForeign = latest !== undefined && !(latest === good ? operator : attempted);
  return { id, operator, attempted, channel: latest?.channel, isForeign };
}

/** The other releases: those of the whole cluster if asked for and allowed, and else those of the same namespace. */
export async function neighboursOf(
  reader: Reader,
  id: ReleaseId,
  catalog: Catalog,
  isWide: boolean,
): Promise<Standing[]> {
  const list = (namespace: string | undefined): Promise<ReleaseId[] | undefined> =>
    listReleases(reader.cluster, namespace, reader).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      return undefined;
    });
  const ids = (isWide ? await list(undefined) : undefined) ?? (await list(id.namespace)) ?? [];
  const others = ids.filter(({ name, namespace }) => name !== id.name || namespace !== id.namespace);
  return Promise.all(
    others.map((other) =>
      standingOf(reader, other, catalog).catch((error: unknown): Standing => {
        // Another release's damaged ledger is no reason to refuse this one.
        if (reader.signal?.aborted || !(error instanceof PawlError)) throw error;
        return { id: other, isForeign: true };
      }),
    ),
  );
}
