import { asksToBeKept } from "../../../core/k8s/hooks.js";
import { isKind, LEASE, NAMESPACE, PVC, SECRET, VOLUME } from "../../../core/k8s/kinds.js";
import { isHeldByPodOf } from "../../../core/k8s/leader-leases.js";
import { type KubeObject, keyOf, refOf } from "../../../core/k8s/object.js";
import { isWorkload } from "../../../core/k8s/workload.js";
import { groupBy } from "../../../core/primitives/index.js";
import { deletionOf, type Effect } from "../../../core/release/effects/effect.js";
import { effectsOf } from "../../../core/release/effects/effects.js";
import { reasonsToKeepSecrets } from "../../../core/release/effects/findings.js";
import { generatedIn, kindsDefinedBy } from "../../../core/release/effects/upgrade-changes.js";
import { isIrreplaceable } from "../../../core/release/ownership/irreplaceable.js";
import { belongsTo, releaseOf } from "../../../core/release/ownership/labels.js";
import { fieldsToReclaimOf, isRestored } from "../../../core/release/ownership/restored.js";
import type { Release } from "../../../core/release/release.js";
import { type DataChoice, ownObjects, type UninstallFacts } from "../../../core/release/uninstall-facts.js";
import { listAll, type Reader, readLive, unlessForbidden } from "../../../io/kube/reading.js";
import { LEDGER_LABEL } from "../../ledger/names.js";
import { namespaceRef } from "../../observe/live-objects.js";
import { readRelated } from "../../observe/related.js";

function namesSecret(value: unknown, name: string, isBelowSecret = false): boolean {
  if (typeof value !== "object" || value === null) return isBelowSecret && value === name;
  return Object.entries(value).some(([key, inner]) =>
    namesSecret(inner, name, isBelowSecret || /secret|credential/i.test(key)),
  );
}

/** A custom resource that stays may name a Secret that its operator reads, and that no pod mounts. */
async function findSecretsOfResources(reader: Reader, facts: UninstallFacts, secrets: KubeObject[]): Promise<Effect[]> {
  const namespaces = new Set(secrets.map(({ metadata }) => metadata.namespace));
  const near = facts.foreign
    .map(({ object }) => object)
    .filter(({ metadata }) => !metadata.namespace || namespaces.has(metadata.namespace));
  const keys = new Set(near.map(keyOf));
  const collections = [...groupBy(near, (object) => keyOf({ ...refOf(object), name: "" })).values()].map(([first]) =>
    refOf(first),
  );
  const lists = await Promise.all(collections.map((collection) => listAll(reader, collection).catch(unlessForbidden)));
  const resources = lists.flatMap((list) => list ?? []).filter((resource) => keys.has(keyOf(resource)));
  return secrets.flatMap((object): Effect[] => {
    const { name, namespace } = object.metadata;
    const users = resources.filter(
      ({ metadata, spec }) => (metadata.namespace ?? namespace) === namespace && namesSecret(spec, name),
    );
    return users.length > 0 ? [{ type: "secret-needed", object, neededBy: users.map(refOf) }] : [];
  });
}

/** Checks the uninstall's deletions, as those of any plan are checked. */
export async function findEffects(
  reader: Reader,
  facts: UninstallFacts,
  data: DataChoice | undefined,
  installed: Release | undefined,
): Promise<void> {
  const own = ownObjects(facts);
  const going = own.filter(
    (object) =>
      !asksToBeKept(object, "delete") &&
      !facts.usedByOthers.has(keyOf(object)) &&
      (data === "delete" || !isKind(object, PVC, VOLUME)),
  );
  const deleted = data === "delete" ? [...going, ...facts.foreign.map(({ object }) => object)] : going;
  const changes = {
    ...deletionOf(facts.id, deleted, kindsDefinedBy(facts.live.values())),
    generated: generatedIn(installed),
  };
  const related = await readRelated(reader.cluster, changes, reader);
  facts.notChecked.push(...related.gaps);
  // Giving up a load balancer is what an uninstall is for, and with consent so is giving up a Secret.
  facts.effects = effectsOf(changes, related).filter(
    ({ type }) => type !== "address-released" && (!type.startsWith("secret-") || data !== "delete"),
  );
  if (data !== "keep") return;
  const needed = reasonsToKeepSecrets(facts.effects);
  const secrets = going.filter((object) => isKind(object, SECRET) && !needed.has(keyOf(object)));
  if (secrets.length > 0) facts.effects.push(...(await findSecretsOfResources(reader, facts, secrets)));
}

/** Left behind, a leader's Lease could not be told from another party's, and would keep its namespace. */
export async function findLeases(reader: Reader, facts: UninstallFacts): Promise<void> {
  const own = ownObjects(facts);
  const workloads = own.filter((object) => isWorkload(object) && !asksToBeKept(object, "delete"));
  const namespaces = new Set(workloads.flatMap(({ metadata }) => metadata.namespace ?? []));
  const lists = await Promise.all(
    [...namespaces].map((namespace) => listAll(reader, { ...LEASE, namespace }).catch(unlessForbidden)),
  );
  const made = new Set(own.filter((object) => isKind(object, NAMESPACE)).map(({ metadata }) => metadata.name));
  const leases = lists
    .flatMap((list) => list ?? [])
    .filter((lease) => !lease.metadata.labels?.[LEDGER_LABEL] && !releaseOf(lease) && isHeldByPodOf(lease, workloads));
  if (leases.length === 0) return;
  const releaseNamespace = await readLive(reader, namespaceRef(facts.id.namespace)).catch(unlessForbidden);
  if (releaseNamespace && belongsTo(releaseNamespace, facts.id)) made.add(releaseNamespace.metadata.name);
  facts.leases = leases.filter(({ metadata }) => made.has(metadata.namespace ?? ""));
}

/** After a restore every field is another's, so that every object which holds data would seem to need saving. */
export async function findRestored(
  reader: Reader,
  facts: UninstallFacts,
  installed: Release | undefined,
): Promise<void> {
  const suspects = ownObjects(facts).filter((object) => isRestored(object, facts.id) && isIrreplaceable(object));
  if (suspects.length === 0) return;
  const wholes = await Promise.all(suspects.map((each) => readLive(reader, refOf(each))));
  facts.restored = fieldsToReclaimOf(
    wholes.filter((whole) => whole !== undefined),
    installed?.manifests ?? [],
    facts.id,
  );
}
