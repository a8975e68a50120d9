import type { GrantedRole } from "../checks/permissions/policy.js";
import { ANYWHERE, allows, allowsForSomeName, Policy, READ_VERBS } from "../checks/permissions/policy.js";
import type { ApiResource } from "../k8s/api-catalog.js";
import { crdShape, resourcesServedBy } from "../k8s/crd.js";
import { CONFIG_MAP, CRD, isBuiltIn, isKind, PVC, SECRET, SERVICE, SERVICE_ACCOUNT, VOLUME } from "../k8s/kinds.js";
import type { KubeObject, ObjectKey, Ref } from "../k8s/object.js";
import { groupKindOf, groupOf, keyOf, refOf } from "../k8s/object.js";
import { ROOT_CERTIFICATE, referencesOfPod } from "../k8s/pod-requirements.js";
import { isRole, ruleAllows } from "../k8s/rbac.js";
import { accountOf } from "../k8s/workload.js";
import { digestOf } from "../primitives/digest.js";
import { groupBy } from "../primitives/index.js";
import { isJsonObject, isList, stringAt, stringsAt } from "../primitives/json.js";
import type { NotChecked } from "../release/finding.js";

/** Past this many custom resources, a copy holds a sample. */
export const MAX_RESOURCES = 1000;
export const MAX_NODES = 20;

/** A token of the real cluster, and the records of installers, which hold every value of a release. */
const NEVER_COPIED = /^(kubernetes\.io\/service-account-token|bootstrap\.kubernetes\.io\/token|helm\.sh\/|pawl\.dev\/)/;

export function isNeverCopied(object: KubeObject): boolean {
  if (isKind(object, SECRET)) return NEVER_COPIED.test(stringAt(object, "type") ?? "");
  return object.kind === "Event" || (isKind(object, CONFIG_MAP) && object.metadata.name === ROOT_CERTIFICATE);
}

/** What the pods that really run may do, in either version. */
export class Access {
  readonly #roles: GrantedRole[];
  readonly #mounted: Set<ObjectKey>;

  /** Each of `versions` holds roles and bindings. */
  constructor(workloads: readonly KubeObject[], versions: readonly (readonly KubeObject[])[]) {
    const accounts = workloads.map(accountOf);
    this.#roles = versions
      .map((objects) => new Policy(objects))
      .flatMap((policy) => accounts.flatMap((account) => policy.rolesGrantedTo(account)));
    this.#mounted = new Set(workloads.flatMap(referencesOfPod).map(keyOf));
  }

  /** In any namespace. */
  may(verbs: readonly string[], { apiVersion, plural }: Pick<ApiResource, "apiVersion" | "plural">): boolean {
    return verbs.some((verb) =>
      allowsForSomeName(this.#roles, { verb, group: groupOf(apiVersion), resource: plural }, ANYWHERE),
    );
  }

  mayListBeyond(
    { apiVersion, plural }: Pick<ApiResource, "apiVersion" | "plural">,
    namespaces: readonly string[],
  ): boolean {
    const others = this.#roles.filter(({ namespace }) => namespace === undefined || !namespaces.includes(namespace));
    return allowsForSomeName(others, { verb: "list", group: groupOf(apiVersion), resource: plural }, ANYWHERE);
  }

  /** Whether a rule names the resource's API group, and not just `*`. */
  names({ apiVersion, plural }: Pick<ApiResource, "apiVersion" | "plural">, verbs: readonly string[]): boolean {
    const group = groupOf(apiVersion);
    const rules = this.#roles
      .flatMap((role) => role.rules ?? [])
      .filter((rule) => stringsAt(rule, "apiGroups").includes(group));
    return rules.some((rule) => verbs.some((verb) => ruleAllows(rule, { verb, group, resource: plural })));
  }

  /** False only for a Secret that these pods neither mount nor may read. */
  maySee(ref: Ref): boolean {
    const mayRead = (verb: string): boolean =>
      allows(this.#roles, { verb, group: "", resource: "secrets", name: ref.name }, ref.namespace ?? "");
    return !isKind(ref, SECRET) || this.#mounted.has(keyOf(ref)) || READ_VERBS.some(mayRead);
  }
}

/** The names of one version's CRDs whose objects these workloads may list. `all` holds their roles too. */
export function crdsReadBy(
  workloads: readonly KubeObject[],
  own: readonly KubeObject[],
  all: readonly KubeObject[],
): string[] {
  const access = new Access(workloads, [all]);
  const crds = own.filter((object) => isKind(object, CRD)).map(crdShape);
  return crds
    .filter((crd) => resourcesServedBy(crd).some((type) => access.may(["list", "watch"], type)))
    .map(({ name }) => name);
}

const NAMESPACE_NAME = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

/**
 * The namespaces in which a resource may have its operands: those in its spec, and that of its own name if it has none.
 * Without `existing`, only a field that is called so names one.
 */
export function namespacesNamedBy({ metadata, spec }: KubeObject, existing?: ReadonlySet<string>): string[] {
  const visit = (value: unknown, field: string): string[] => {
    if (isList(value)) return value.flatMap((item) => visit(item, field));
    if (isJsonObject(value)) return Object.entries(value).flatMap(([key, each]) => visit(each, key));
    if (typeof value !== "string") return [];
    return (existing?.has(value) ?? (/namespaces?$/i.test(field) && NAMESPACE_NAME.test(value))) ? [value] : [];
  };
  return [...new Set(visit([spec, metadata.namespace ? undefined : metadata.name], ""))];
}

/** What an object may refer to by name: `NAMESPACE/NAME`, and `/NAME` for what has no namespace. */
function namesIn(object: KubeObject, home: string): string[] {
  // What these hold is data.
  if (isKind(object, SECRET, CONFIG_MAP, CRD) || isRole(object)) return [];
  const { metadata: _metadata, status: _status, apiVersion: _apiVersion, kind: _kind, ...content } = object;
  const names: string[] = [];
  const visit = (value: unknown, namespace: string): void => {
    if (typeof value === "string") {
      const word = value.slice(value.lastIndexOf("=") + 1);
      names.push(word.includes("/") ? word : `${namespace}/${word}`, `/${word}`);
    } else if (typeof value === "object" && value !== null) {
      for (const each of Object.values(value)) visit(each, stringAt(value, "namespace") || namespace);
    }
  };
  visit(content, home);
  return names;
}

/** The kinds that are found by their name alone. Others are found only through their owners. */
const REFERRED = [SECRET, CONFIG_MAP, SERVICE, SERVICE_ACCOUNT, PVC, VOLUME];

/** The metadata of the objects that might belong in a copy, to follow owners, labels and names through. */
export class Candidates {
  readonly #byOwner = new Map<string, Ref[]>();
  readonly #byLabel = new Map<string, Ref[]>();
  readonly #byName = new Map<string, Ref[]>();
  readonly #namespaces: ReadonlySet<string>;

  /** `namespaces` are those that a resource may name. */
  constructor(namespaces: ReadonlySet<string>) {
    this.#namespaces = namespaces;
  }

  /** `mayBeOperand` says that the operator may create its kind. */
  add(object: KubeObject, mayBeOperand: boolean): void {
    const ref = refOf(object);
    const file = (index: Map<string, Ref[]>, key: string): void => {
      if (!index.get(key)?.push(ref)) index.set(key, [ref]);
    };
    const { ownerReferences = [], labels = {}, namespace = "", name } = object.metadata;
    for (const { uid } of ownerReferences) file(this.#byOwner, uid);
    if (mayBeOperand) for (const value of new Set(Object.values(labels))) file(this.#byLabel, `${namespace}/${value}`);
    if (isKind(object, ...REFERRED) || !isBuiltIn(object)) file(this.#byName, `${namespace}/${name}`);
  }

  /** What the object owns or refers to. Some operators mark their operands only with a label that holds the resource's name. */
  relatedTo(object: KubeObject, isResource: boolean): Ref[] {
    const { uid = "", namespace = "", name } = object.metadata;
    const named = isResource ? namespacesNamedBy(object, this.#namespaces) : [];
    // The names in a resource that has no namespace are of objects where its operands are.
    const names = [namespace, ...(namespace === "" ? named : [])].flatMap((home) => namesIn(object, home));
    return [
      ...(this.#byOwner.get(uid) ?? []),
      ...(isResource ? [namespace, ...named] : []).flatMap((home) => this.#byLabel.get(`${home}/${name}`) ?? []),
      ...names.flatMap((each) => this.#byName.get(each) ?? []),
    ];
  }
}

/** Equal for two resources of one kind that set the same fields. */
export function shapeOf(object: KubeObject): string {
  const fieldsOf = (value: unknown, path: string): string[] => {
    if (isList(value)) return value.flatMap((item) => fieldsOf(item, path));
    return isJsonObject(value)
      ? Object.entries(value).flatMap(([key, each]) => fieldsOf(each, `${path}.${key}`))
      : [path];
  };
  return digestOf([groupKindOf(object), [...new Set(fieldsOf(object.spec, ""))].sort()]);
}

/** One of each group in turn. */
function interleaved<T>(groups: Iterable<readonly T[]>): T[] {
  const ranked = [...groups].flatMap((group) => group.map((item, rank) => ({ item, rank })));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ item }) => item);
}

/** A sample in which every kind, and then every shape, has its turn before any has a second. */
export function sampleOf<T extends { ref: Ref; shape: string }>(items: readonly T[], size: number): T[] {
  const kinds = [...groupBy(items, ({ ref }) => groupKindOf(ref)).values()];
  return interleaved(kinds.map((ofKind) => interleaved(groupBy(ofKind, ({ shape }) => shape).values()))).slice(0, size);
}

export function samplingGap(total: number): NotChecked[] {
  if (total <= MAX_RESOURCES) return [];
  const why = `a rehearsal takes at most ${MAX_RESOURCES}, as a sample of every kind and shape`;
  return [{ what: `${total - MAX_RESOURCES} of the ${total} custom resources`, why }];
}
