import { refOf } from "../../k8s/object.js";
import { counted, formatPath, groupBy, listed } from "../../primitives/index.js";
import type { FieldPath } from "../../primitives/json.js";
import type { ExistingObject } from "../../release/existing-objects.js";
import type { Severity } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { type Found, placeOf } from "../rule.js";

const MAX_OBJECTS = 20;
const MAX_FIELDS = 10;
/** Map keys can make as many paths as there are objects. */
const MAX_PATHS = 200;
const STAND_IN = " (a stand-in for your objects, from the old bundle's alm-examples)";

/** What is wrong with one field of an object. Its words are made only if it is shown. */
export interface Violation {
  severity: Severity;
  path: FieldPath;
  describe(): Pick<Found, "message" | "remedy">;
}

interface Band {
  objects: number;
  /** Objects that are counted and not named, and how many of them have each path. */
  unnamed: number;
  paths: Map<string, number>;
}

/** `spec.ports[*].name`, as a schema names it. */
export function schemaPathOf(path: FieldPath): string {
  return formatPath(path).replace(/\[\d+\]/g, "[*]");
}

/** One rule's findings on the objects of one CRD. It names the first few and counts the rest, in constant memory. */
export class Tally {
  readonly #named: Found[] = [];
  // Apart by severity, so that warnings never crowd out an error.
  readonly #bands = new Map<Severity, Band>();

  add(existing: ExistingObject, violations: readonly Violation[]): void {
    const severityOf = ({ severity }: Violation): Severity =>
      existing.standIn && severity === "error" ? "warning" : severity;
    for (const [severity, group] of groupBy(violations, severityOf)) {
      const band = this.#bands.get(severity) ?? { objects: 0, unnamed: 0, paths: new Map<string, number>() };
      this.#bands.set(severity, band);
      if (++band.objects <= MAX_OBJECTS) this.#name(existing, severity, group);
      else this.#count(band, group);
    }
  }

  /** `rest` words the finding that stands, on the CRD, for the objects which are only counted. */
  findings(crd: Manifest, rest: { are: string; remedy: string }): Found[] {
    const summaries = [...this.#bands].flatMap(([severity, { objects, unnamed, paths }]): Found[] => {
      if (unnamed === 0) return [];
      const commonest = [...paths]
        .sort((a, b) => b[1] - a[1])
        .map(([path, count]) => `${path || "the root"} (${count})`);
      const message = `${objects} objects ${rest.are}. The ${unnamed} that are not named: ${listed(commonest, 5)}`;
      return [{ severity, ...placeOf(crd), message, remedy: rest.remedy }];
    });
    return [...this.#named, ...summaries];
  }

  #name({ object, manifest, standIn }: ExistingObject, severity: Severity, violations: readonly Violation[]): void {
    const hidden = violations.slice(MAX_FIELDS).map(({ path }) => formatPath(path));
    for (const [index, violation] of violations.slice(0, MAX_FIELDS).entries()) {
      const { path } = violation;
      const { message, remedy } = violation.describe();
      const isLast = index === MAX_FIELDS - 1 && hidden.length > 0;
      const more = isLast ? `. Likewise ${counted(hidden.length, "more field")}: ${listed(hidden, MAX_FIELDS)}` : "";
      const place = manifest ? placeOf(manifest, path) : { object: refOf(object), path: formatPath(path) || undefined };
      this.#named.push({ severity, ...place, message: `${message}${more}${standIn ? STAND_IN : ""}`, remedy });
    }
  }

  #count(band: Band, violations: readonly Violation[]): void {
    band.unnamed++;
    for (const path of new Set(violations.map((violation) => schemaPathOf(violation.path)))) {
      if (band.paths.has(path) || band.paths.size < MAX_PATHS) band.paths.set(path, (band.paths.get(path) ?? 0) + 1);
    }
  }
}
