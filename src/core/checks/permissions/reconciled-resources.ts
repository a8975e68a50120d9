import { type CrdShape, crdShape } from "../../k8s/crd.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type TypeRef, versionOf } from "../../k8s/object.js";
import { ReadError } from "../../release/cluster-reader.js";
import { type ExistingObject, UnlistableError } from "../../release/existing-objects.js";
import { isOffline } from "../../release/facts.js";
import { schemaOf } from "../../schema/custom-resource-schema.js";
import { whyUnlisted } from "../existing/survey.js";
import { listKnown, lookUp } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { watchedBy } from "./requirement.js";
import { crdsOf, resourceOf } from "./resources.js";

/** Why some custom resources were not seen. */
export interface Unseen {
  why: string;
}

async function* existingOf(
  type: TypeRef,
  crd: CrdShape | ReadError | undefined,
  upgrade: Upgrade,
): AsyncIterable<ExistingObject | Unseen> {
  const { facts } = upgrade;
  if (!facts.existing.areComplete) yield { why: "pass them with --objects, or check against the cluster" };
  if (crd instanceof ReadError) {
    // Offline, a dump may hold the objects without their CRD.
    const objects = isOffline(facts) ? await listKnown(type, upgrade) : crd;
    yield* objects instanceof ReadError ? [{ why: objects.why }] : objects.map((object) => ({ object }));
    return;
  }
  try {
    if (crd) yield* facts.existing.of(crd, versionOf(type.apiVersion));
  } catch (error) {
    if (!(error instanceof UnlistableError)) throw error;
    yield { why: whyUnlisted(error, upgrade) };
  }
}

/** The custom resources of a kind in the namespaces that a workload watches, as it will read them after the upgrade. */
export async function* reconciledResources(
  workload: KubeObject,
  type: TypeRef,
  upgrade: Upgrade,
): AsyncIterable<ExistingObject | Unseen> {
  const { group, plural } = resourceOf(type, upgrade);
  const name = `${plural}.${group}`;
  const live = await lookUp({ ...CRD, name }, upgrade);
  const before = !live || live instanceof ReadError ? live : crdShape(live);
  const after =
    crdsOf(upgrade.release).find((crd) => crd.name === name) ?? (before instanceof ReadError ? undefined : before);
  const version = versionOf(type.apiVersion);
  const schema = after && schemaOf(after, version);
  const watched = watchedBy(workload);

  function* asRead(item: ExistingObject): Iterable<ExistingObject | Unseen> {
    const { object, standIn } = item;
    const { namespace } = object.metadata;
    if (!standIn && namespace !== undefined && Array.isArray(watched) && !watched.includes(namespace)) return;
    if (after?.convertsByWebhook && versionOf(object.apiVersion) !== version) {
      yield { why: `only the conversion webhook can tell what they hold in ${version}` };
    } else {
      yield { ...item, object: schema ? schema.withDefaults(schema.prune(object).object) : object };
    }
  }

  const shipped = upgrade.release.manifests.map(({ object }) => object).filter((object) => isKind(object, type));
  const rewritten = new Set(shipped.map(keyOf));
  for (const object of shipped) yield* asRead({ object });
  for await (const item of existingOf(type, before, upgrade)) {
    if ("why" in item) yield item;
    else if (!rewritten.has(keyOf(item.object))) yield* asRead(item);
  }
}
