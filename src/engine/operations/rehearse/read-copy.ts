import { bindsAnyOf, READ_VERBS } from "../../../core/checks/permissions/policy.js";
import type { Upgrade } from "../../../core/checks/rule.js";
import { ApiCatalog } from "../../../core/k8s/api-catalog.js";
import { crdShape, resourcesServedBy } from "../../../core/k8s/crd.js";
import { hookOf } from "../../../core/k8s/hooks.js";
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  CONFIG_MAP,
  CRD,
  guessPlural,
  INGRESS,
  isBuiltIn,
  isKind,
  LEASE,
  NAMESPACE,
  NODE,
  POD,
  ROLE_BINDING,
  SECRET,
  SERVICE_ACCOUNT,
} from "../../../core/k8s/kinds.js";
import { selectorMatches } from "../../../core/k8s/label-selector.js";
import type { KubeObject, ObjectKey, Ref, TypeRef } from "../../../core/k8s/object.js";
import { groupKindOf, groupOf, keyOf, refOf } from "../../../core/k8s/object.js";
import { referencesOfPod } from "../../../core/k8s/pod-requirements.js";
import { isBinding, roleRefOf } from "../../../core/k8s/rbac.js";
import { accountOf, isWorkload } from "../../../core/k8s/workload.js";
import { listed } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { objectsAt, stringAt } from "../../../core/primitives/json.js";
import { ALWAYS_SEARCHED, NEVER_SEARCHED, POLICIES, TAKEN_WHOLE } from "../../../core/rehearsal/copied-kinds.js";
import { standInCrd } from "../../../core/rehearsal/copy.js";
import {
  Access,
  Candidates,
  MAX_NODES,
  MAX_RESOURCES,
  namespacesNamedBy,
  sampleOf,
  samplingGap,
  shapeOf,
} from "../../../core/rehearsal/selection.js";
import type { NotChecked } from "../../../core/release/finding.js";
import { ApiError } from "../../../io/kube/api-error.js";
import type { Collection } from "../../../io/kube/cluster.js";
import type { Reader } from "../../../io/kube/reading.js";
import { unlessForbidden } from "../../../io/kube/reading.js";
import type { Survey } from "../../../io/kube/survey.js";
import { lookUp } from "../../../io/kube/survey.js";
import { inherit } from "../adoption.js";
import type { Cast, ChooseCast } from "./images.js";

/** What goes into a copy, and whose pods run there. */
export interface Copy {
  objects: KubeObject[];
  /** The old version's own objects. */
  installation: KubeObject[];
  cast: Cast;
  access: Access;
  /** The custom resources, without what they own. */
  resourceCount: number;
  /** The kinds that the operator manages and of which none could be read, as `PLURAL.GROUP`. */
  unread: string[];
  pluralOf: (type: TypeRef) => string;
  notChecked: NotChecked[];
}

/** With more, one list of the whole cluster is fewer requests. */
const FEW_NAMESPACES = 8;
const MAX_SINGLETONS = 5;
const PAGE_SIZE = 100;

/** Reads what an operator needs, with GET requests alone. */
class CopyReader {
  readonly #reader: Reader;
  readonly #apis: ApiCatalog;
  readonly #survey: Survey = { found: new Map(), unreadable: new Map() };
  readonly #asked = new Set<ObjectKey>();
  readonly #unlisted = new Set<string>();
  readonly #standIns: KubeObject[] = [];
  /** Until it is known, no Secret is read. */
  #access: Access | undefined;

  constructor(reader: Reader, apis: ApiCatalog) {
    this.#reader = reader;
    this.#apis = apis;
  }

  get #objects(): KubeObject[] {
    return [...this.#survey.found.values()];
  }

  async read({ release, facts }: Pick<Upgrade, "release" | "facts">, chooseCast: ChooseCast): Promise<Copy> {
    const wanted = release.manifests.map(({ object }) => object);
    const inventory = new Map([...facts.inventory].filter(([, { kept }]) => !kept));
    await inherit(this.#reader, release, facts.id.namespace, inventory).catch(unlessForbidden);
    const own = [
      ...wanted.filter((object) => !hookOf(object)),
      ...facts.skippedCrds.map(({ manifest }) => manifest.object),
    ].map(refOf);
    own.push(...[...inventory.values()].map(({ ref }) => ref));
    const installed = await this.#add(own);
    await Promise.all([
      this.#addRoles([...installed, ...wanted].filter(isWorkload)),
      ...TAKEN_WHOLE.map((type) => this.#addAll(type)),
    ]);
    const cast = chooseCast(installed, this.#objects);
    const access = (this.#access = new Access(cast.running, [this.#objects, [...this.#objects, ...wanted]]));
    const installation = [...installed, ...(await this.#add(own))];

    const { resources, total, unread, ownGaps } = await this.#addResources(own, access);
    const homes = [...new Set(cast.running.map(({ metadata }) => metadata.namespace))];
    const settings = await Promise.all(
      homes.flatMap((namespace) => [CONFIG_MAP, LEASE].map((type) => this.#addAll({ ...type, namespace }))),
    );
    const candidates = await this.#search([...installation, ...resources], resources, access);
    await this.#addSingletons(access);
    await this.#addRelated([...installation, ...resources, ...cast.running], new Set(resources), candidates);
    await this.#addOwners([...this.#objects, ...settings.flat()]);
    await this.#addSurroundings(wanted, access);
    return {
      objects: [...this.#objects, ...this.#standIns],
      installation,
      cast,
      access,
      resourceCount: resources.length,
      unread,
      pluralOf: (type) => this.#pluralOf(type),
      notChecked: [...samplingGap(total), ...this.#gaps(ownGaps)],
    };
  }

  #pluralOf(type: TypeRef): string {
    return this.#apis.findAnyVersion(type)?.plural ?? guessPlural(type.kind);
  }

  #gaps(first: readonly string[]): NotChecked[] {
    const unreadable = [...this.#survey.unreadable.keys()].map((key) => key.replace("//", "/"));
    const names = [...new Set([...first, ...this.#unlisted, ...unreadable])];
    const what = `what the operator does with ${listed(names, 5)}`;
    return names.length > 0 ? [{ what, why: "they could not be read, so the copy lacks them" }] : [];
  }

  /** A custom resource is read in the version that it is stored in, so that the copy needs no conversion to start. */
  #servedAs<T extends TypeRef>(type: T): T | undefined {
    const resource = this.#apis.findAnyVersion(type);
    const crd =
      resource && this.#survey.found.get(keyOf({ ...CRD, name: `${resource.plural}.${groupOf(type.apiVersion)}` }));
    const [stored] = crd ? resourcesServedBy(crdShape(crd)) : [];
    return resource && { ...type, apiVersion: (stored ?? resource).apiVersion };
  }

  /** Gives those that are new to the copy. */
  async #add(refs: readonly Ref[]): Promise<KubeObject[]> {
    const { cluster, signal } = this.#reader;
    const mayRead = (ref: Ref): boolean => this.#access?.maySee(ref) ?? !isKind(ref, SECRET);
    const fresh = refs.filter((ref) => mayRead(ref) && !this.#asked.has(keyOf(ref)) && this.#asked.add(keyOf(ref)));
    await Promise.all(
      fresh.flatMap((ref) => this.#servedAs(ref) ?? []).map((ref) => lookUp(cluster, ref, this.#survey, { signal })),
    );
    return fresh.flatMap((ref) => this.#survey.found.get(keyOf(ref)) ?? []);
  }

  #keep(object: KubeObject): void {
    this.#asked.add(keyOf(object));
    this.#survey.found.set(keyOf(object), object);
  }

  /** False if it may not be listed. */
  async #each(collection: Collection, use: (object: KubeObject) => void, metadataOnly = false): Promise<boolean> {
    const { cluster, signal } = this.#reader;
    const served = this.#servedAs(collection);
    try {
      const options = {
        signal,
        metadataOnly,
        pageSize: metadataOnly ? undefined : PAGE_SIZE,
        onWarning: (): void => {},
      };
      for await (const object of served ? cluster.list(served, options) : []) use(object);
      return true;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      return false;
    }
  }

  /** A reader may be confined to some namespaces. Gives what it could not list. */
  async #eachIn(
    type: TypeRef,
    namespaces: readonly string[],
    use: (object: KubeObject) => void,
    { everywhere = true, metadataOnly = false } = {},
  ): Promise<string[]> {
    const { apiVersion, kind } = type;
    const [isNamespaced, plural] = [this.#apis.findAnyVersion(type)?.namespaced, this.#pluralOf(type)];
    const unlisted: string[] = [];
    if (everywhere || !isNamespaced) {
      if (await this.#each({ apiVersion, kind }, use, metadataOnly)) return [];
      unlisted.push(`${plural}${isNamespaced ? " in other namespaces" : ""}`);
    }
    for (const namespace of isNamespaced ? namespaces : [])
      if (!(await this.#each({ apiVersion, kind, namespace }, use, metadataOnly)))
        unlisted.push(`${plural} in ${namespace}`);
    for (const each of unlisted) this.#unlisted.add(each);
    return unlisted;
  }

  async #addAll(collection: Collection): Promise<KubeObject[]> {
    const found: KubeObject[] = [];
    if (!(await this.#each(collection, (object) => found.push(object)))) this.#unlisted.add(this.#pluralOf(collection));
    for (const object of found) this.#keep(object);
    return found;
  }

  /** The accounts of these workloads, and every role that they have, whoever gave it. */
  async #addRoles(workloads: readonly KubeObject[]): Promise<void> {
    const accounts = workloads.map(accountOf);
    const binds = bindsAnyOf(accounts);
    const homes = [...new Set(accounts.map(({ namespace }) => namespace))];
    await Promise.all(
      [ROLE_BINDING, CLUSTER_ROLE_BINDING].map((type) =>
        this.#eachIn(type, homes, (binding) => binds(binding) && this.#keep(binding)),
      ),
    );
    await this.#add([
      ...accounts.map((account) => ({ ...SERVICE_ACCOUNT, ...account })),
      ...this.#objects.filter(isBinding).map(roleRefOf),
    ]);
    // The copy's own controller would empty an aggregated role whose parts are absent.
    const selectors = (): JsonObject[] =>
      this.#objects.flatMap((role) => objectsAt(role, "aggregationRule", "clusterRoleSelectors"));
    for (let known = 0, current = selectors(); current.length > known; known = current.length, current = selectors()) {
      const gathering = current;
      await this.#each(
        CLUSTER_ROLE,
        (role) => gathering.some((each) => selectorMatches(each, role.metadata.labels)) && this.#keep(role),
      );
    }
  }

  /** The objects of the release's CRDs, and of any other kind besides a workload's whose status the operator writes. */
  async #addResources(
    own: readonly Ref[],
    access: Access,
  ): Promise<{ resources: KubeObject[]; total: number; unread: string[]; ownGaps: string[] }> {
    const definitions = own.filter((ref) => isKind(ref, CRD));
    const crds = new Set(definitions.map(({ name }) => name));
    const types = this.#apis.preferred().filter((type) => {
      const reportsOn = access.names({ ...type, plural: `${type.plural}/status` }, ["update", "patch"]);
      return (
        crds.has(`${type.plural}.${groupOf(type.apiVersion)}`) ||
        (reportsOn && (!isBuiltIn(type) || isKind(type, INGRESS)))
      );
    });
    await this.#addCrds(types);
    const homes = [...new Set(own.flatMap(({ namespace }) => namespace ?? []))];
    const unread = definitions.filter((ref) => this.#survey.unreadable.has(keyOf(ref))).map(({ name }) => name);
    const ownGaps: string[] = [];
    const [all, whole] = [[] as { ref: Ref; shape: string }[], new Map<ObjectKey, KubeObject>()];
    for (const type of types) {
      const known = all.length;
      const unlisted = await this.#eachIn(type, homes, (object) => {
        if (all.push({ ref: refOf(object), shape: shapeOf(object) }) <= MAX_RESOURCES) whole.set(keyOf(object), object);
      });
      ownGaps.push(...unlisted);
      // The list of the whole cluster is not missed if the operator is confined to the namespaces that were listed.
      const spared = type.namespaced && !access.mayListBeyond(type, homes) ? 1 : 0;
      if (all.length === known && unlisted.length > spared) unread.push(`${type.plural}.${groupOf(type.apiVersion)}`);
    }
    const sample = sampleOf(all, MAX_RESOURCES).map(({ ref }) => ref);
    for (const object of sample.flatMap((ref) => whole.get(keyOf(ref)) ?? [])) this.#keep(object);
    await this.#add(sample);
    const resources = sample.flatMap((ref) => this.#survey.found.get(keyOf(ref)) ?? []);
    return { resources, total: all.length, unread: [...new Set(unread)], ownGaps };
  }

  /** An operator may read the cluster's settings by a name that only its code knows, such as OpenShift's `cluster`. */
  async #addSingletons(access: Access): Promise<void> {
    const types = this.#apis
      .preferred()
      .filter(
        (type) =>
          !type.namespaced && !isBuiltIn(type) && type.verbs.includes("watch") && access.names(type, READ_VERBS),
      );
    await this.#addCrds(types);
    for (const { apiVersion, kind } of types) {
      const refs: Ref[] = [];
      await this.#each({ apiVersion, kind }, (object) => refs.push(refOf(object)), true);
      if (refs.length <= MAX_SINGLETONS) await this.#add(refs);
    }
  }

  /** The namespaces that these resources name. A reader that may not list namespaces has only the fields' names to go by. */
  async #addNamespaces(resources: readonly KubeObject[]): Promise<string[]> {
    const existing = new Set<string>();
    const isListed = await this.#each(NAMESPACE, ({ metadata }) => existing.add(metadata.name), true);
    const names = [...new Set(resources.flatMap((each) => namespacesNamedBy(each, isListed ? existing : undefined)))];
    await this.#add(names.map((name) => ({ ...NAMESPACE, name })));
    return names;
  }

  async #search(roots: readonly KubeObject[], resources: readonly KubeObject[], access: Access): Promise<Candidates> {
    const named = await this.#addNamespaces(resources);
    const namespaces = [...new Set([...roots.flatMap(({ metadata }) => metadata.namespace ?? []), ...named])];
    // A resource that has no namespace may own objects in any.
    const everywhere = namespaces.length > FEW_NAMESPACES || resources.some(({ metadata }) => !metadata.namespace);
    const candidates = new Candidates(new Set(named));
    const searches = this.#apis.preferred().map(async (type) => {
      const mayBeOperand = access.may(["create", "patch"], type);
      const isSearched =
        mayBeOperand || isKind(type, ...ALWAYS_SEARCHED) || (!isBuiltIn(type) && access.names(type, READ_VERBS));
      if (!isSearched || NEVER_SEARCHED.test(type.kind) || !type.verbs.includes("watch")) return;
      await this.#eachIn(type, namespaces, (object) => candidates.add(object, mayBeOperand), {
        everywhere,
        metadataOnly: true,
      });
    });
    await Promise.all(searches);
    return candidates;
  }

  async #addRelated(
    roots: readonly KubeObject[],
    resources: ReadonlySet<KubeObject>,
    candidates: Candidates,
  ): Promise<void> {
    for (let round = roots; round.length > 0; ) {
      const refs = round.flatMap((object) => [
        ...candidates.relatedTo(object, resources.has(object)),
        ...referencesOfPod(object),
      ]);
      await this.#addCrds(refs);
      round = await this.#add(refs);
    }
  }

  async #addOwners(objects: readonly KubeObject[]): Promise<void> {
    for (let round = objects; round.length > 0; ) {
      const refs = round.flatMap(({ metadata: { ownerReferences = [], namespace } }) =>
        ownerReferences.map(({ apiVersion, kind, name }) =>
          refOf({
            apiVersion,
            kind,
            name,
            namespace: this.#apis.findAnyVersion({ apiVersion, kind })?.namespaced ? namespace : undefined,
          }),
        ),
      );
      await this.#addCrds(refs);
      round = await this.#add(refs);
    }
  }

  /** A kind that is served and has no CRD is an aggregated server's, which does not run in the copy. */
  async #addCrds(types: readonly TypeRef[]): Promise<void> {
    const distinct = new Map(types.filter((type) => !isBuiltIn(type)).map((type) => [groupKindOf(type), type]));
    const served = [...distinct.values()].flatMap((type) => this.#apis.findAnyVersion(type) ?? []);
    const missing = served.map(standInCrd).filter((crd) => !this.#asked.has(keyOf(crd)));
    await this.#add(missing.map(refOf));
    this.#standIns.push(...missing.filter((crd) => !this.#survey.found.has(keyOf(crd))));
  }

  /** The namespaces, some nodes, and the definition of every kind that the operator or the new version names. */
  async #addSurroundings(wanted: readonly KubeObject[], access: Access): Promise<void> {
    const named = this.#apis
      .preferred()
      .filter((type) => type.verbs.includes("watch") && access.names(type, [...READ_VERBS, "create"]));
    await this.#addCrds([...named, ...wanted, ...this.#objects]);
    const namespaces = [...new Set([...this.#objects, ...wanted].flatMap(({ metadata }) => metadata.namespace ?? []))];
    await this.#add(namespaces.map((name) => ({ ...NAMESPACE, name })));
    const everywhere = namespaces.length > FEW_NAMESPACES;
    for (const type of POLICIES)
      await this.#eachIn(
        type,
        namespaces,
        (object) => namespaces.includes(object.metadata.namespace ?? "") && this.#keep(object),
        { everywhere },
      );
    const inUse = this.#objects.flatMap(
      (object) => (isKind(object, POD) && stringAt(object, "spec", "nodeName")) || [],
    );
    const others: string[] = [];
    await this.#each(NODE, ({ metadata }) => others.push(metadata.name), true);
    await this.#add([...new Set([...inUse, ...others])].slice(0, MAX_NODES).map((name) => ({ ...NODE, name })));
  }
}

export async function readCopy(
  reader: Reader,
  upgrade: Pick<Upgrade, "release" | "facts">,
  chooseCast: ChooseCast,
): Promise<Copy> {
  return new CopyReader(reader, await reader.cluster.discover(reader)).read(upgrade, chooseCast);
}
