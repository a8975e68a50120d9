import { CONFIG_MAP, isBuiltIn, isKind, JOB, PVC, REPLICA_SET, SECRET, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, type Ref } from "../../core/k8s/object.js";
import { isWorkload, scaleTargetOf } from "../../core/k8s/workload.js";
import { groupBy } from "../../core/primitives/index.js";
import { lastingOwnersOf } from "../../core/release/effects/cascade.js";
import { reads, secretsReadBy } from "../../core/release/effects/config-use.js";
import { type Changes, NOTHING_RELATED, type Related } from "../../core/release/effects/effect.js";
import { effectsOf } from "../../core/release/effects/effects.js";
import { userKindsOf, uses, WORKLOAD_KINDS } from "../../core/release/effects/usage.js";
import { claimsOf } from "../../core/release/effects/volumes.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { RelatedReader } from "./related-reader.js";

const LASTING_WORKLOADS = WORKLOAD_KINDS.filter((type) => !isKind(type, JOB, REPLICA_SET));

function namespacesOf(objects: readonly KubeObject[]): (string | undefined)[] {
  return objects.map(({ metadata }) => metadata.namespace);
}

/** Its PVCs depend on its live count, which an object that is verified and so not read does not show. */
function autoscaledSets({ written }: Changes): Ref[] {
  return written.flatMap(({ result }) => scaleTargetOf(result) ?? []).filter((target) => isKind(target, STATEFUL_SET));
}

async function readStatefulWorkloads(reader: RelatedReader, namespaces: (string | undefined)[]): Promise<void> {
  const withClaims = new Set(namespacesOf(reader.objects.filter((object) => isKind(object, PVC))));
  // A pod is checked by the workload that made it.
  const keeps = (workload: KubeObject): boolean =>
    claimsOf(workload).length > 0 && !workload.metadata.ownerReferences?.some(isWorkload);
  const collections = [...new Set(namespaces)]
    .filter((namespace) => withClaims.has(namespace))
    .flatMap((namespace) => LASTING_WORKLOADS.map((type) => ({ ...type, namespace })));
  await Promise.all(collections.map((each) => reader.list(each, "which other workloads use the PVCs", { keeps })));
}

/** The Secrets that workloads with PVCs read, and that may go with an owner. */
async function readOwnedSecrets(reader: RelatedReader): Promise<void> {
  const workloads = reader.objects.filter((object) => secretsReadBy(object).length > 0);
  const keeps = (secret: KubeObject): boolean =>
    lastingOwnersOf(secret).length > 0 && workloads.some((workload) => reads(workload, secret));
  await Promise.all(
    [...new Set(namespacesOf(workloads))].map((namespace) =>
      reader.list({ ...SECRET, namespace }, "whether a Secret that data needs goes with its owner", {
        metadataOnly: true,
        keeps,
      }),
    ),
  );
}

async function readUsers(reader: RelatedReader, { deleted }: Changes): Promise<void> {
  const questions = deleted.flatMap((used) =>
    userKindsOf(used).map((type) => ({ used, collection: { ...type, namespace: used.metadata.namespace } })),
  );
  const groups = groupBy(questions, ({ collection }) => keyOf({ ...collection, name: "" }));
  await Promise.all(
    [...groups.values()].map((group) =>
      reader.list(group[0].collection, `whether others still use a ${group[0].used.kind} that is deleted`, {
        keeps: (user) => group.some(({ used }) => uses(user, used)),
      }),
    ),
  );
}

/** Reads what `effectsOf` needs to check these changes. An upgrade that touches no data costs no request. */
export async function readRelated(cluster: Cluster, changes: Changes, options: CallOptions): Promise<Related> {
  const reader = new RelatedReader(cluster, options);
  const { deleted } = changes;
  // With nothing known, every PVC is taken to exist, so these are all the effects that the writes can have.
  const suspected = effectsOf(changes, NOTHING_RELATED).filter((effect) => "manifest" in effect);
  const regenerated = suspected.filter(({ type }) => type === "regenerated").map(({ manifest }) => manifest.object);
  const autoscaled = autoscaledSets(changes).map(({ namespace }) => namespace);
  const suspects = suspected.flatMap(({ manifest, claims }) => [manifest.object.metadata, ...claims]);
  const generating = changes.written.flatMap(({ manifest, live }) =>
    manifest.generatedKeys && !live ? manifest.object : [],
  );
  await reader.readData(
    new Set([
      ...namespacesOf([...deleted, ...generating]),
      ...suspects.map(({ namespace }) => namespace),
      ...autoscaled,
    ]),
  );
  // A Secret or a ConfigMap may open data, and what a workload or an operator has made may be either.
  const nearData = deleted.filter(
    (object) => isKind(object, SECRET, CONFIG_MAP) || isWorkload(object) || !isBuiltIn(object),
  );
  await Promise.all([
    readStatefulWorkloads(reader, [...namespacesOf([...regenerated, ...nearData]), ...autoscaled]),
    readUsers(reader, changes),
  ]);
  if (nearData.length > 0) await readOwnedSecrets(reader);
  if (deleted.length > 0) await reader.readOwners();
  const { objects, claimsListedIn, absentOwners, gaps } = reader;
  return { objects, claimsListedIn, absentOwners, gaps };
}
