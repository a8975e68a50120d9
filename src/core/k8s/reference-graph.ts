import { groupBy } from "../primitives/index.js";
import type { JsonObject } from "../primitives/json.js";
import { jsonEqual, objectsAt, stringAt, stringMapAt } from "../primitives/json.js";
import { isKind, POD, SERVICE, SERVICE_ACCOUNT } from "./kinds.js";
import { formatSelector, selectorMatches } from "./label-selector.js";
import type { Ref } from "./object.js";
import { type KubeObject, keyOf, nameOf, type ObjectKey } from "./object.js";
import type { ServiceAccountRef } from "./rbac.js";
import { identityOf, isBinding, roleRefOf, serviceAccountsBoundBy } from "./rbac.js";
import type { Reference, Selection } from "./references.js";
import { referencesOf } from "./references.js";
import { accountOf, containersOf, isWorkload, podTemplateOf, serviceAccountNameOf } from "./workload.js";

/** Where a reference leads. `lack` is a clause that says why it leads nowhere. */
export interface Resolution {
  /** What it names or selects, with the port or without. A workload stands for its pods. */
  targets: KubeObject[];
  lack?: string;
}

/** A binding that grants its role to another account than the one that a workload's pods use. */
export interface MissedAccount {
  binding: KubeObject;
  subject: ServiceAccountRef;
  workload: KubeObject;
}

function labelsOf(object: KubeObject): Record<string, string> {
  return stringMapAt(isWorkload(object) ? podTemplateOf(object) : object, "metadata", "labels");
}

/** They differ in each version, or are an installer's own, so nothing selects by them. */
const VOLATILE_LABEL = /^app\.kubernetes\.io\/(?:version|managed-by)$|(?:^|\/)chart$|^pawl\.dev\/|\.fluxcd\.io\//;

function portsOf(object: KubeObject): JsonObject[] {
  return isKind(object, SERVICE)
    ? objectsAt(object, "spec", "ports")
    : containersOf(object).flatMap((each) => objectsAt(each, "ports"));
}

function hasPort(target: KubeObject, port: string | number): boolean {
  if (stringAt(target, "spec", "type") === "ExternalName") return true;
  return portsOf(target).some((each) => each.name === port || each.port === port);
}

/** Whether a new version of a workload or a Service lacks a label or a port by which others may refer to the old one. */
export function losesHandles(old: KubeObject, next: KubeObject): boolean {
  const handlesOf = (object: KubeObject): unknown[] => [
    ...Object.entries(labelsOf(object)).flatMap((label) => (VOLATILE_LABEL.test(label[0]) ? [] : label.join("="))),
    ...portsOf(object).flatMap(({ name, port }) => [name ?? [], port ?? []].flat()),
  ];
  const kept = new Set(handlesOf(next));
  return handlesOf(old).some((handle) => !kept.has(handle));
}

function binds(binding: KubeObject, account: ServiceAccountRef): boolean {
  const { user, groups } = identityOf(account);
  return (
    serviceAccountsBoundBy(binding).some((each) => jsonEqual(each, account)) ||
    objectsAt(binding, "subjects").some(({ kind, name }) =>
      kind === "User" ? name === user : kind === "Group" && groups.includes(String(name)),
    )
  );
}

/** The references among some objects, such as a release before an upgrade or after it, or a namespace. */
export class ReferenceGraph {
  readonly bindings: readonly KubeObject[];
  readonly #objects: ReadonlyMap<ObjectKey, KubeObject>;
  readonly #workloads: readonly KubeObject[];
  readonly #services: readonly KubeObject[];
  /** Workloads and Services by each label, so that a selector costs no pass over all of them. */
  readonly #byLabel: ReadonlyMap<string, readonly { object: KubeObject }[]>;

  /** Of two objects with one identity, the later counts. */
  constructor(objects: Iterable<KubeObject>) {
    this.#objects = new Map([...objects].map((object) => [keyOf(object), object]));
    this.#workloads = [...this.#objects.values()].filter(isWorkload);
    this.#services = [...this.#objects.values()].filter((object) => isKind(object, SERVICE));
    this.bindings = [...this.#objects.values()].filter(isBinding);
    const labelled = [...this.#workloads, ...this.#services].flatMap((object) =>
      Object.entries(labelsOf(object)).map((label) => ({ object, label: label.join("=") })),
    );
    this.#byLabel = groupBy(labelled, ({ label }) => label);
  }

  get references(): Reference[] {
    return [...this.#objects.values()].flatMap(referencesOf);
  }

  get(object: KubeObject | Ref): KubeObject | undefined {
    return this.#objects.get(keyOf(object));
  }

  follow({ to, port }: Reference): Resolution {
    const targets =
      "ref" in to
        ? [this.get(to.ref) ?? []].flat()
        : this.#candidates(to, 1).filter((each) => selectorMatches(to.selector, labelsOf(each)));
    const [first] = targets;
    if (!first) {
      const lack =
        "ref" in to
          ? `there is no ${nameOf(to.ref)}`
          : `no ${to.type.kind === POD.kind ? "pod" : to.type.kind} has the labels ${formatSelector(to.selector)}`;
      return { targets, lack };
    }
    return port === undefined || targets.some((each) => hasPort(each, port))
      ? { targets }
      : { targets, lack: `${nameOf(first)} has no port ${port}` };
  }

  /** What has some of a selector's labels, and so may be what it was meant for. */
  nearMissesOf(selection: Selection): KubeObject[] {
    return this.#candidates(selection, Infinity);
  }

  /** The workloads whose pods get a binding's role. */
  usersOf(binding: KubeObject): KubeObject[] {
    return this.#workloads.filter((workload) => binds(binding, accountOf(workload)));
  }

  /** The bindings that name the account of a workload's pods, but in another namespace, where nothing has it. */
  misplacedSubjects(): MissedAccount[] {
    const byName = groupBy(this.#workloads, serviceAccountNameOf);
    return this.bindings.flatMap((binding) =>
      serviceAccountsBoundBy(binding).flatMap((subject) => {
        const namesakes = subject.name === "default" ? [] : (byName.get(subject.name) ?? []);
        const [workload] = namesakes;
        const isMeant =
          this.get({ ...SERVICE_ACCOUNT, ...subject }) ?? namesakes.some((each) => binds(binding, accountOf(each)));
        return workload && !isMeant && !this.grants(binding, workload) ? { binding, subject, workload } : [];
      }),
    );
  }

  /** Whether any binding gives a workload's pods the role that this one refers to. */
  grants(binding: KubeObject, workload: KubeObject): boolean {
    const role = keyOf(roleRefOf(binding));
    return this.bindings.some((each) => keyOf(roleRefOf(each)) === role && binds(each, accountOf(workload)));
  }

  /** Those that have one of the selector's first so many labels. */
  #candidates({ type, selector, namespaces }: Selection, count: number): KubeObject[] {
    const labels = Object.entries(stringMapAt(selector, "matchLabels")).slice(0, count);
    const isPod = isKind(type, POD);
    const all = isPod ? this.#workloads : this.#services;
    const some =
      labels.length === 0
        ? all
        : labels.flatMap((label) => this.#byLabel.get(label.join("=")) ?? []).map(({ object }) => object);
    return some.filter(
      (object) => isWorkload(object) === isPod && (namespaces?.includes(object.metadata.namespace) ?? true),
    );
  }
}
