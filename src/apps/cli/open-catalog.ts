import { counted, InputError } from "../../core/primitives/index.js";
import type { CatalogProblem } from "../../core/release/reports/catalog-report.js";
import type { Catalog } from "../../inputs/repositories/olm/catalog.js";
import { type OpenOptions, openCatalog } from "../../inputs/repositories/olm/open.js";
import { PullError } from "../../io/oci/pull-error.js";
import { printableLine } from "../report/terminal-text.js";
import { say } from "./streams.js";

const PROBLEMS_SHOWN = 5;

/** Like a file that cannot be read, an image that cannot is bad input, and not a failed release. */
export function asInputError(error: unknown): never {
  throw error instanceof PullError ? new InputError(error.message, undefined, { cause: error }) : error;
}

/** With those that cannot be put down to any package. */
export function problemsOf({ problems }: Catalog, name: string | undefined): CatalogProblem[] {
  return problems.filter((problem) => name === undefined || (problem.package ?? name) === name);
}

/** Says what is broken in the package of interest, since that may be why a version is missing. */
export async function openAndWarn(location: string, options: OpenOptions, name = options.only): Promise<Catalog> {
  const catalog = await openCatalog(location, options).catch(asInputError);
  const errors = problemsOf(catalog, name).filter(({ severity }) => severity === "error");
  for (const { message } of errors.slice(0, PROBLEMS_SHOWN)) say(`warning: ${printableLine(message)}`);
  const rest = errors.length - PROBLEMS_SHOWN;
  if (rest > 0) say(`warning: and ${counted(rest, "more problem")}, which pawl catalog validate lists`);
  return catalog;
}
