import { type CrdShape, storageVersionOf } from "../../k8s/crd.js";
import { apiVersionOf, type KubeObject, versionOf } from "../../k8s/object.js";
import { formatPath, withoutValueAt } from "../../primitives/index.js";
import { type FieldPath, jsonEqual, valueAt } from "../../primitives/json.js";
import type { ExistingObject } from "../../release/existing-objects.js";
import {
  type CustomResourceSchema,
  type PrunedField,
  schemaOf,
  type Unevaluated,
  type Violation,
} from "../../schema/custom-resource-schema.js";
import { type CrdChange, serves, versionNamed } from "../crd-changes.js";

export interface Breach extends Violation {
  /** An update that leaves the field alone would pass, on a server that ratchets. */
  ratcheted: boolean;
}

export interface Loss extends PrunedField {
  /** It holds what the old schema fills in anyway. */
  isDefault: boolean;
  /** Its own version has the field, but the new storage version does not, and nothing converts. */
  inStorage: boolean;
}

/** What a change of its CRD does to one object. */
export interface Evaluation {
  /** The version whose new schema checked it. */
  version: string;
  breaches: Breach[];
  losses: Loss[];
  /** What the old schema would refuse in the object once the new one has pruned and defaulted it. */
  onReturn: Violation[];
  unevaluated: Unevaluated[];
}

/** One version of a CRD at work. */
class Version {
  readonly #schema: CustomResourceSchema;
  readonly #apiVersion: string;
  readonly #ignoresStatus: boolean;

  /** A manifest's status never reaches a kind that has the subresource. */
  constructor(crd: CrdShape, name: string, schema: CustomResourceSchema, isManifest: boolean) {
    this.#schema = schema;
    this.#apiVersion = apiVersionOf(crd.group, name);
    this.#ignoresStatus = isManifest && versionNamed(crd, name)?.hasStatusSubresource === true;
  }

  static of(crd: CrdShape, name: string, isManifest: boolean): Version | undefined {
    const schema = schemaOf(crd, name);
    return schema && new Version(crd, name, schema, isManifest);
  }

  prune(object: KubeObject): { object: KubeObject; pruned: PrunedField[] } {
    return this.#schema.prune(
      object.apiVersion === this.#apiVersion ? object : { ...object, apiVersion: this.#apiVersion },
    );
  }

  admit(object: KubeObject): KubeObject {
    return this.#schema.withDefaults(this.prune(object).object);
  }

  validate(admitted: KubeObject, asUpdate = false): ReturnType<CustomResourceSchema["validate"]> {
    const object = this.#ignoresStatus ? withoutValueAt(admitted, ["status"]) : admitted;
    return this.#schema.validate(object, asUpdate ? { old: object } : {});
  }

  fillsIn(admitted: KubeObject, path: FieldPath): boolean {
    return jsonEqual(valueAt(this.admit(withoutValueAt(admitted, path)), ...path), valueAt(admitted, ...path));
  }
}

function identityOf({ path, keyword, message }: Violation): string {
  return `${formatPath(path)} ${keyword} ${keyword === "cel" ? message : ""}`;
}

function without<Item>(items: readonly Item[], known: readonly Item[], identify: (item: Item) => string): Item[] {
  const identities = new Set(known.map(identify));
  return items.filter((item) => !identities.has(identify(item)));
}

const pathOf = ({ path }: PrunedField): string => formatPath(path);

/** An example's namespace is often a placeholder, and its server fields a leftover. */
function asSubmitted({ object, standIn }: ExistingObject): KubeObject {
  if (!standIn) return object;
  const { name, labels, annotations } = object.metadata;
  return { ...object, metadata: { name, ...(labels && { labels }), ...(annotations && { annotations }) } };
}

/** Whether this is what someone would submit, rather than what a server returned. */
export function isManifest({ object, manifest, standIn }: ExistingObject): boolean {
  return standIn === true || (manifest !== undefined && !object.metadata.uid && object.status === undefined);
}

/** An example that its own CRD refuses stands for nothing that can exist. */
export async function couldExist(existing: ExistingObject, crd: CrdShape): Promise<boolean> {
  const name = versionOf(existing.object.apiVersion);
  const version = serves(crd, name) ? Version.of(crd, name, true) : undefined;
  return (
    version !== undefined && (await version.validate(version.admit(asSubmitted(existing)))).violations.length === 0
  );
}

async function breachesOf(
  object: KubeObject,
  next: Version,
  known: () => Promise<Violation[]>,
): Promise<Pick<Evaluation, "breaches" | "unevaluated">> {
  const { violations, unevaluated } = await next.validate(object);
  const fresh = violations.length > 0 ? without(violations, await known(), identityOf) : [];
  const standing = new Set(fresh.length > 0 ? (await next.validate(object, true)).violations.map(identityOf) : []);
  const breaches = fresh.map(
    (violation): Breach => ({ ...violation, ratcheted: !standing.has(identityOf(violation)) }),
  );
  // The server itself skips its rules while an object is otherwise invalid, and a breach says enough.
  return { breaches, unevaluated: breaches.length > 0 ? [] : unevaluated };
}

/** With no converter, each write is also pruned by the storage version's schema. */
function lostInStorage(object: KubeObject, crd: CrdShape): PrunedField[] {
  const storage = storageVersionOf(crd);
  if (crd.convertsByWebhook || storage === versionOf(object.apiVersion)) return [];
  return Version.of(crd, storage, false)?.prune(object).pruned ?? [];
}

/**
 * Holds an object against the new schema of its own version, or of the new storage version if its own is no longer
 * served. Only what the change brings about counts. Undefined if either CRD lacks the version.
 */
export async function evaluate(
  existing: ExistingObject,
  { before, after }: CrdChange,
): Promise<Evaluation | undefined> {
  const given = asSubmitted(existing);
  const own = versionOf(given.apiVersion);
  const version = serves(after, own) ? own : storageVersionOf(after);
  const submitted = isManifest(existing);
  const [former, next] = [Version.of(before, own, submitted), Version.of(after, version, submitted)];
  if (!former || !next) return undefined;

  const stored = former.admit(given);
  let formerViolations: Violation[] | undefined;
  const known = async (): Promise<Violation[]> => (formerViolations ??= (await former.validate(stored)).violations);
  const upgraded = next.admit(stored);
  const { breaches, unevaluated } = await breachesOf(upgraded, next, known);
  let { pruned } = next.prune(stored);
  if (submitted) {
    // Whoever keeps the manifest will apply it again, without the old defaults and with its nulls.
    const again = await breachesOf(next.admit(given), next, known);
    breaches.push(...without(again.breaches, breaches, identityOf));
    pruned = [...pruned, ...without(next.prune(former.prune(given).object).pruned, pruned, pathOf)];
  }

  const unstored = lostInStorage(next.prune(stored).object, after);
  const lossOf =
    (inStorage: boolean) =>
    (field: PrunedField): Loss => ({
      ...field,
      inStorage,
      isDefault: valueAt(stored, ...field.path) !== undefined && former.fillsIn(stored, field.path),
    });
  const losses = [
    ...pruned.map(lossOf(false)),
    ...(unstored.length > 0 ? without(unstored, lostInStorage(stored, before), pathOf) : []).map(lossOf(true)),
  ];
  const returned =
    upgraded === stored || version !== own ? [] : (await former.validate(former.admit(upgraded))).violations;
  const onReturn = returned.length > 0 ? without(returned, await known(), identityOf) : [];
  return { version, breaches, losses, onReturn, unevaluated };
}
