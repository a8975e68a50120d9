import { InputError, listed } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { jsonEqual, stringAt } from "../../../core/primitives/json.js";
import { publicNameOf } from "../../../io/http/url.js";
import { bareUrl, readConfiguredRepositories } from "../../sources/helm/repositories.js";
import { openIndex } from "../../sources/helm/repository-index.js";
import { isInRegistry } from "../../sources/input/location.js";
import type { PackageVersion, RepositoryOptions } from "../repository.js";
import { NoRepositoryError } from "../repository.js";
import { helm } from "./index.js";

/** A chart as a release's record describes it. */
export interface InstalledChart {
  name: string;
  version: string;
  /** Its `Chart.yaml`, where that can be read. */
  metadata?: JsonObject;
}

/** What stays the same from one version of a chart to the next, and differs between two publishers' charts. */
const PUBLISHER_FIELDS = ["home", "sources", "maintainers", "icon"];
const VERSION_FIELDS = [...PUBLISHER_FIELDS, "description", "appVersion"];

/** 2 if the repository has this very version, 1 if it may be the same publisher's chart, and 0 if it is a namesake. */
function likeness({ version, metadata }: InstalledChart, offered: readonly PackageVersion[]): number {
  const same = offered.find((each) => each.version === version);
  const agrees = (entry: JsonObject | undefined, field: string): boolean =>
    jsonEqual(entry?.[field] || undefined, metadata?.[field] || undefined);
  if (same && (!metadata || !same.metadata || VERSION_FIELDS.every((field) => agrees(same.metadata, field)))) return 2;
  const stated = PUBLISHER_FIELDS.filter(
    (field) => metadata?.[field] && offered.some((each) => each.metadata?.[field]),
  );
  const isRelated = stated.some((field) => offered.some((each) => agrees(each.metadata, field)));
  return Number(isRelated || (!same && stated.length === 0 && offered.some((each) => each.metadata)));
}

/** The repositories in which the chart of a Helm release is looked for, since its record names none. */
export class ChartSearch {
  /** Why each that could not be read failed, by its address. */
  readonly failures = new Map<string, string>();
  readonly #named: readonly string[];
  readonly #options: RepositoryOptions;
  #places: Promise<string[]> | undefined;

  /** It searches those of Helm's configuration too. */
  constructor(named: readonly string[], options: RepositoryOptions) {
    this.#named = named;
    this.#options = options;
  }

  async findVersions(chart: InstalledChart): Promise<PackageVersion[]> {
    const places = await (this.#places ??= this.#listPlaces());
    const inIndexes = await this.#matchesIn(
      places.filter((place) => !isInRegistry(place)),
      chart,
    );
    // A registry has no index, and costs a request for each chart.
    const matches = inIndexes.length > 0 ? inIndexes : await this.#matchesIn(places.filter(isInRegistry), chart);
    const [first] = matches;
    if (!first) throw this.#absence(chart, places.length);
    const newestOf = ({ offered: [newest] }: typeof first): unknown => [newest?.version, newest?.metadata?.digest];
    if (matches.every((each) => jsonEqual(newestOf(each), newestOf(first)))) return first.offered;
    throw new InputError(
      `its repository is ambiguous: ${listed(
        matches.map(({ place }) => shownPlace(place)),
        5,
      )} each have a chart ${chart.name} that fits its record`,
    );
  }

  async #listPlaces(): Promise<string[]> {
    const configured = await readConfiguredRepositories(this.#options.env);
    const urls = configured.flatMap(({ settings }) => stringAt(settings, "url") ?? []);
    return [...new Set([...urls, ...this.#named].map(bareUrl))];
  }

  async #offeredIn(repository: string, name: string): Promise<PackageVersion[]> {
    const isIndexed = !isInRegistry(repository);
    try {
      if (isIndexed && !(await openIndex(repository, this.#options)).has(name)) return [];
      return await helm.listVersions({ repository, name, isChart: true }, this.#options);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // A registry answers alike for a chart that it lacks and for one that it hides.
      if (isIndexed) this.failures.set(shownPlace(repository), error.message);
      return [];
    }
  }

  async #matchesIn(
    places: readonly string[],
    chart: InstalledChart,
  ): Promise<{ place: string; offered: PackageVersion[] }[]> {
    const all = await Promise.all(
      places.map(async (place) => ({ place, offered: await this.#offeredIn(place, chart.name) })),
    );
    const best = Math.max(1, ...all.map(({ offered }) => likeness(chart, offered)));
    return all.filter(({ offered }) => likeness(chart, offered) === best);
  }

  #absence({ name }: InstalledChart, searched: number): InputError {
    if (this.failures.size > 0)
      return new InputError(
        `its chart ${name} was not found, and ${listed([...this.failures.keys()])} could not be read`,
      );
    const where =
      searched > 0
        ? `none of the repositories that Helm and the cluster name has`
        : "Helm and the cluster name no repository that could have";
    return new NoRepositoryError(`${where} its chart ${name}; add the right one with "helm repo add"`);
  }
}

function shownPlace(place: string): string {
  return URL.canParse(place) && /^https?:/i.test(place) ? bareUrl(publicNameOf(new URL(place))) : place;
}
