import type { CrdShape } from "../../../core/k8s/crd.js";
import { apiVersionOf, type KubeObject, type Ref, refOf } from "../../../core/k8s/object.js";
import { formatPath } from "../../../core/primitives/index.js";
import { jsonEqual } from "../../../core/primitives/json.js";
import { type Edit, MappingConflict, mapObject } from "../../../core/release/mapping.js";
import { schemaOf } from "../../../core/schema/custom-resource-schema.js";
import { migratedTo } from "./whole-objects.js";

/** Where a CRD's objects are to go, and how. */
export interface Destination {
  crd: CrdShape;
  version: string;
  edits: readonly Edit[];
}

/** Why an object cannot go there whole. It quotes no value, since the ledger keeps it in the release's namespace. */
export interface Misfit {
  object: Ref;
  path: string;
  kind: "lost" | "invalid";
  message: string;
}

export interface Arrival {
  /** As the server would store it. */
  object: KubeObject;
  misfits: Misfit[];
  /** Whether the edits changed it, now or in an earlier attempt. */
  isMapped: boolean;
  /** The schema's rules that gave no verdict. */
  unevaluated: string[];
}

/** What becomes of one object. It is validated as a create, since an update would let old values through. */
export async function arrivalOf(whole: KubeObject, { crd, version, edits }: Destination): Promise<Arrival> {
  const apiVersion = apiVersionOf(crd.group, version);
  const ref = refOf(whole);
  const wasMapped = migratedTo(whole) === apiVersion;
  let mapped: KubeObject;
  try {
    mapped = wasMapped ? whole : mapObject(whole, edits);
  } catch (error) {
    if (!(error instanceof MappingConflict)) throw error;
    const misfit = {
      object: ref,
      path: formatPath(error.path),
      kind: "lost" as const,
      message: `the mapping fails: ${error.message}`,
    };
    return { object: whole, misfits: [misfit], isMapped: true, unevaluated: [] };
  }
  const schema = schemaOf(crd, version);
  if (!schema) throw new Error(`${crd.name} has no version ${version}`);
  const { object: kept, pruned } = schema.prune({ ...mapped, apiVersion });
  const object = schema.withDefaults(kept);
  const { violations, unevaluated } = await schema.validate(object);
  const lost = pruned.filter(({ value }) => value !== null && !jsonEqual(value, {}));
  const misfits: Misfit[] = [
    ...lost.map(({ path }) => ({
      object: ref,
      path: formatPath(path),
      kind: "lost" as const,
      message: `${version} has no such field, so its value would be lost`,
    })),
    ...violations.map(({ path, message, fixedMessage = message }) => ({
      object: ref,
      path: formatPath(path),
      kind: "invalid" as const,
      message: `${version} refuses it: ${fixedMessage}`,
    })),
  ];
  return {
    object,
    misfits,
    isMapped: wasMapped || !jsonEqual(mapped, whole),
    unevaluated: unevaluated.map(({ rule }) => rule),
  };
}

export interface Trial {
  objects: number;
  mapped: number;
  /** How many objects have a misfit. Only the first few misfits are listed. */
  failing: number;
  misfits: Misfit[];
  unevaluated: Set<string>;
}

const MAX_MISFITS = 50;

/** Tries the move on every object, and writes none. */
export async function tryOut(objects: AsyncIterable<KubeObject>, destination: Destination): Promise<Trial> {
  const trial: Trial = { objects: 0, mapped: 0, failing: 0, misfits: [], unevaluated: new Set() };
  for await (const whole of objects) {
    const { misfits, isMapped, unevaluated } = await arrivalOf(whole, destination);
    trial.objects++;
    trial.mapped += Number(isMapped);
    trial.failing += Number(misfits.length > 0);
    trial.misfits.push(...misfits.slice(0, MAX_MISFITS - trial.misfits.length));
    for (const rule of unevaluated) trial.unevaluated.add(rule);
  }
  return trial;
}

export function describeMisfit({ path, message }: Misfit): string {
  return path === "" ? message : `${path}: ${message}`;
}
