import { formatOrigin, InputError, type Origin } from "../../../core/primitives/index.js";
import type { CatalogProblem, ProblemKind } from "../../../core/release/reports/catalog-report.js";
import type { CatalogBundle, ChannelEntry } from "./catalog.js";

export interface DraftChannel {
  name: string;
  entries: ChannelEntry[];
  /** Where the format states it. */
  head?: string;
  origin?: Origin;
}

export interface Deprecation {
  /** Neither, for the whole package. */
  channel?: string;
  bundle?: string;
  message: string;
  origin?: Origin;
}

/** What was read about one package, before anything is compared with anything else. */
export interface DraftPackage {
  name: string;
  declarations: { defaultChannel?: string; origin?: Origin }[];
  channels: DraftChannel[];
  bundles: { bundle: CatalogBundle; origin?: Origin }[];
  deprecations: Deprecation[];
}

export type Place = Pick<CatalogProblem, "package" | "channel" | "origin">;

/** Published catalogs have these, often on purpose. */
const WARNINGS: ReadonlySet<ProblemKind> = new Set(["dangling-edge", "dead-end", "unlisted-bundle"]);

export function problemOf(kind: ProblemKind, place: Place, what: string): CatalogProblem {
  const subject = [place.package && `package ${place.package}`, place.channel && `channel ${place.channel}`];
  const message = [subject.filter(Boolean).join(", "), what].filter(Boolean).join(": ");
  const where = place.origin && !what.includes(place.origin.file) ? ` (${formatOrigin(place.origin)})` : "";
  return { kind, severity: WARNINGS.has(kind) ? "warning" : "error", ...place, message: message + where };
}

/** What every reader fills in. */
export class Draft {
  readonly packages = new Map<string, DraftPackage>();
  readonly problems: CatalogProblem[] = [];

  /** The parts are copied: a string cut from a file's text would keep the whole text in memory. */
  add(packageName: string, parts: Partial<Omit<DraftPackage, "name">>): void {
    const { name, declarations = [], ...copy } = structuredClone({ ...parts, name: packageName });
    const draft = this.packages.get(name) ?? { name, declarations: [], channels: [], bundles: [], deprecations: [] };
    this.packages.set(draft.name, draft);
    draft.declarations.push(...declarations);
    draft.channels.push(...(copy.channels ?? []));
    draft.bundles.push(...(copy.bundles ?? []));
    draft.deprecations.push(...(copy.deprecations ?? []));
  }

  /** Records bad input as a problem, and throws anything else on. */
  excuse(error: unknown, packageName?: string, subject?: string): void {
    if (!(error instanceof InputError)) throw error;
    const what = subject ? `${subject} cannot be read: ${error.message}` : error.message;
    this.problems.push(structuredClone(problemOf("unreadable", { package: packageName, origin: error.origin }, what)));
  }

  attempt<T>(packageName: string | undefined, subject: string | undefined, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.excuse(error, packageName, subject);
      return undefined;
    }
  }
}
