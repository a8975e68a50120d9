import { crdShape } from "../../../core/k8s/crd.js";
import { asksToBeKept } from "../../../core/k8s/hooks.js";
import * as kinds from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf, type TypeRef } from "../../../core/k8s/object.js";
import { isWorkload } from "../../../core/k8s/workload.js";
import { listed } from "../../../core/primitives/index.js";
import { objectsAt } from "../../../core/primitives/json.js";
import { backendsOf } from "../../../core/release/backends.js";
import { type Inventory, mayDelete } from "../../../core/release/inventory.js";
import { belongsTo, releaseOf, releaseSelector } from "../../../core/release/ownership/labels.js";
import type { Release, ReleaseId } from "../../../core/release/release.js";
import { type DataChoice, ownObjects, type UninstallFacts } from "../../../core/release/uninstall-facts.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { ApiError, UnknownKindError } from "../../../io/kube/api-error.js";
import { listAll, type Reader, resourcesOf, unlessForbidden } from "../../../io/kube/reading.js";
import { surveyObjects } from "../../../io/kube/survey.js";
import { claimsOfSet, Ownership } from "../../rollout/cascade.js";
import { heirOf } from "../../rollout/steps/sharing.js";
import { findEffects, findLeases, findRestored } from "./uninstall-effects.js";

function distinct(objects: readonly KubeObject[]): KubeObject[] {
  return [...new Map(objects.map((object) => [keyOf(object), object])).values()];
}

/** The objects of one of the release's CRDs that it did not ship. */
async function unshippedOf(
  reader: Reader,
  crd: KubeObject,
  facts: UninstallFacts,
  data: DataChoice | undefined,
): Promise<KubeObject[]> {
  const found: KubeObject[] = [];
  const isEstablished = objectsAt(crd, "status", "conditions").some(
    ({ type, status }) => type === "Established" && status === "True",
  );
  try {
    for await (const object of isEstablished ? resourcesOf(reader, crdShape(crd)) : []) {
      const { managedFields: _, annotations: __, ...metadata } = object.metadata;
      if (releaseOf(object) && !belongsTo(object, facts.id)) facts.usedByOthers.add(keyOf(crd));
      if (!mayDelete(object, facts)) found.push({ ...object, metadata });
    }
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof UnknownKindError)) throw error;
    // With --keep-data, each deletion first lists what its object owns, and keeps the object if it cannot.
    if (facts.usedByOthers.has(keyOf(crd)) && data)
      facts.notChecked.push({ what: `whether the release owns any ${crd.metadata.name}`, why: error.message });
    else facts.unknowns.push({ object: refOf(crd), reason: error.message });
  }
  return found;
}

/** Where the CRD stays for another release, only the objects that would go with their owners are at stake. */
async function rolesGrantedTo(
  reader: Reader,
  crd: KubeObject,
  facts: UninstallFacts,
  own: ReadonlySet<string | undefined>,
  data: DataChoice | undefined,
): Promise<UninstallFacts["foreign"]> {
  const { id, inventory, usedByOthers } = facts;
  const entry = inventory.get(keyOf(crd));
  const isOwn = mayDelete(crd, facts);
  if (!isOwn && !entry?.shared) return [];
  if (!isOwn || (await heirOf(reader, crd, id))) usedByOthers.add(keyOf(crd));
  const unshipped = await unshippedOf(reader, crd, facts, data);
  const isAtStake = ({ metadata: { ownerReferences: owners = [] } }: KubeObject): boolean =>
    !usedByOthers.has(keyOf(crd)) || (owners.length > 0 && owners.every(({ uid }) => own.has(uid)));
  for (const object of unshipped)
    if (!isAtStake(object) && object.metadata.finalizers?.length) facts.bystanders.push(object);
  return unshipped.filter(isAtStake).map((object) => ({ object, owns: [], crd: crd.metadata.name }));
}

async function findRunTimeExtensions(reader: Reader, facts: UninstallFacts): Promise<void> {
  const services = new Set(
    ownObjects(facts)
      .filter((object) => kinds.isKind(object, kinds.SERVICE))
      .map(keyOf),
  );
  if (services.size === 0) return;
  const lists = await Promise.all(
    [kinds.VALIDATING_WEBHOOK, kinds.MUTATING_WEBHOOK, kinds.API_SERVICE].map((type) =>
      listAll(reader, type).catch(unlessForbidden),
    ),
  );
  if (lists.includes(undefined)) {
    facts.notChecked.push({
      what: "webhooks and APIServices that the operator made at run time",
      why: "you may not list them",
    });
  }
  for (const extension of lists.flatMap((list) => list ?? [])) {
    const own = backendsOf(extension).filter(({ backend: { namespace, name } }) =>
      services.has(keyOf({ ...kinds.SERVICE, namespace, name })),
    );
    if (own.length === 0 || facts.live.has(keyOf(extension))) continue;
    if (own.length >= objectsAt(extension, "webhooks").length && !releaseOf(extension))
      facts.runTimeExtensions.push(extension);
    else
      facts.notChecked.push({
        what: `what becomes of ${extension.kind} ${extension.metadata.name}`,
        why: "it calls a Service that goes, but it serves others too, so it stays",
      });
  }
}

function unownedClaims(objects: readonly KubeObject[]): KubeObject[] {
  return objects.filter((object) => kinds.isKind(object, kinds.PVC) && !object.metadata.ownerReferences?.length);
}

/** Fills in what the custom resources own, and leaves out of `foreign` those that share an owner's fate. */
async function traceCascades(reader: Reader, facts: UninstallFacts, data: DataChoice | undefined): Promise<void> {
  const own = ownObjects(facts);
  const shipped = own.filter((object) => !kinds.isBuiltIn(object));
  const cascades = new Map(
    facts.effects.flatMap((each) => (each.type === "cascade" ? [[each.object, each.data]] : [])),
  );
  for (const [object, claims] of cascades)
    if (kinds.isBuiltIn(object) && own.includes(object)) facts.shippedOwners.push({ object, owns: claims, claims });
  const resources = [...shipped, ...facts.foreign.map(({ object }) => object)];
  const ownership = await Ownership.around(reader, resources);
  if (ownership.gaps.length > 0) {
    facts.notChecked.push({
      what: `whether a custom resource owns any ${listed(ownership.gaps)}`,
      why: "they cannot be listed",
    });
  }
  facts.children = distinct(resources.flatMap((resource) => ownership.childrenOf(resource)));
  const offspring = new Set<string | undefined>();
  const operandClaims: KubeObject[] = [];
  for (const object of shipped) {
    const owns = await ownership.descendantsOf(object);
    const claims = cascades.get(object) ?? [];
    const isKept = asksToBeKept(object, "delete");
    const stays = isKept || (claims.length > 0 && data === "keep");
    if (!stays) for (const { metadata } of owns) offspring.add(metadata.uid);
    else facts.belongings.push(...owns);
    if (isKept) continue;
    if (claims.length > 0) facts.shippedOwners.push({ object, owns, claims });
    operandClaims.push(...unownedClaims(owns));
  }
  const staying = new Set(facts.belongings.map(({ metadata }) => metadata.uid));
  facts.foreign = facts.foreign.filter(
    ({ object: { metadata } }) => !offspring.has(metadata.uid) && !staying.has(metadata.uid),
  );
  for (const holding of facts.foreign) {
    holding.owns = await ownership.descendantsOf(holding.object);
    if (data === "delete") operandClaims.push(...unownedClaims(holding.owns));
  }
  for (const set of own.filter(
    (object) => kinds.isKind(object, kinds.STATEFUL_SET) && !asksToBeKept(object, "delete"),
  )) {
    operandClaims.push(...((await claimsOfSet(reader, set).catch(unlessForbidden)) ?? []));
  }
  facts.operandClaims = distinct(operandClaims.filter((claim) => !releaseOf(claim)));
}

/** Finds all that an uninstall has to remove or to reckon with. Writes nothing. */
export async function readUninstallFacts(
  reader: Reader,
  id: ReleaseId,
  inventory: Inventory,
  data: DataChoice | undefined,
  installed: Release | undefined,
): Promise<UninstallFacts> {
  const { cluster, signal } = reader;
  const refs = [...inventory.values()].map(({ ref }) => ref);
  const options = {
    apis: await cluster.discover({ refresh: true, signal }),
    labelSelector: releaseSelector(id),
    // Metadata does not show what a CRD serves, what a workload mounts, or whether a role aggregates others.
    readsWhole: (type: TypeRef): boolean => kinds.isKind(type, kinds.CRD, kinds.CLUSTER_ROLE) || isWorkload(type),
    signal,
  };
  const { found: live, unreadable } = await surveyObjects(cluster, refs, options);
  const unknowns = refs.flatMap((object) => {
    const reason = unreadable.get(keyOf(object));
    return reason && !inventory.get(keyOf(object))?.shared ? [{ object, reason }] : [];
  });
  const facts: UninstallFacts = {
    installers: INSTALLERS,
    id,
    inventory,
    live,
    unknowns,
    foreign: [],
    bystanders: [],
    shippedOwners: [],
    operandClaims: [],
    belongings: [],
    children: [],
    usedByOthers: new Set(),
    runTimeExtensions: [],
    leases: [],
    effects: [],
    restored: new Map(),
    notChecked: [],
  };
  const crds = [...live.values()].filter((object) => kinds.isKind(object, kinds.CRD));
  const own = new Set(ownObjects(facts).map(({ metadata }) => metadata.uid));
  facts.foreign = (await Promise.all(crds.map((crd) => rolesGrantedTo(reader, crd, facts, own, data)))).flat();
  await findEffects(reader, facts, data, installed);
  await Promise.all([
    findRunTimeExtensions(reader, facts),
    traceCascades(reader, facts, data).then(() => findLeases(reader, facts)),
    data !== "delete" && findRestored(reader, facts, installed),
  ]);
  return facts;
}
