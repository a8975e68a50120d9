import { groupKindOf, groupOf, type TypeRef } from "./object.js";

/** One kind, in one version, as a server offers it. */
export interface ApiResource extends TypeRef {
  plural: string;
  namespaced: boolean;
  verbs: readonly string[];
}

/** What a cluster serves. */
export class ApiCatalog {
  /** A kind's preferred version comes before its others. */
  readonly resources: readonly ApiResource[];
  /** API versions that are registered but gave no answer, such as those of a dead APIService. */
  readonly unavailable: readonly string[];
  readonly #byGroupKind = new Map<string, ApiResource[]>();

  constructor(resources: readonly ApiResource[], unavailable: readonly string[] = []) {
    this.resources = resources;
    this.unavailable = unavailable;
    for (const resource of resources) {
      this.#byGroupKind.set(groupKindOf(resource), [...this.versionsOf(resource), resource]);
    }
  }

  versionsOf(type: TypeRef): readonly ApiResource[] {
    return this.#byGroupKind.get(groupKindOf(type)) ?? [];
  }

  /** The kind in exactly this version. */
  find(type: TypeRef): ApiResource | undefined {
    return this.versionsOf(type).find((resource) => resource.apiVersion === type.apiVersion);
  }

  /** The kind in this version, or else in the preferred one: enough to read or delete an object. */
  findAnyVersion(type: TypeRef): ApiResource | undefined {
    return this.find(type) ?? this.versionsOf(type)[0];
  }

  findByPlural(group: string, plural: string): ApiResource | undefined {
    return this.resources.find((resource) => resource.plural === plural && groupOf(resource.apiVersion) === group);
  }

  /** Every kind once, in its preferred version. */
  preferred(): ApiResource[] {
    return [...this.#byGroupKind.values()].flatMap((versions) => versions.slice(0, 1));
  }
}

/** As a chart's `.Capabilities` lists them: `GROUP/VERSION`, and `GROUP/VERSION/KIND`. */
export function capabilitiesOf(types: readonly TypeRef[]): string[] {
  return [...new Set(types.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]))];
}
