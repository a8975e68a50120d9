import { type Finished, type Progress, percentOf, type ReleaseEvent } from "../../../core/release/events.js";
import { verdictOf } from "../../../core/release/finding.js";
import type { ReleaseId } from "../../../core/release/release.js";
import type { Catalog, CatalogOptions } from "../../../inputs/repositories/olm/catalog.js";
import { loadBundle } from "../../../inputs/repositories/olm/content.js";
import { NoRouteError } from "../../../inputs/repositories/olm/route.js";
import type { Source, SourceOptions } from "../../../inputs/sources/source.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { validateReleaseId } from "../../ledger/names.js";
import { type ApplyOptions, apply } from "../apply.js";
import { conclude } from "../execute.js";
import { refusalMessage } from "../messages.js";
import { validateOptions } from "../prepare-apply.js";
import { type PlannedHop, planPath } from "./planned-path.js";
import type { PackageRequest } from "./upgrade-path.js";

export interface ApplyPackageOptions
  extends Omit<ApplyOptions, "channel">,
    CatalogOptions,
    Pick<SourceOptions, "watchNamespaces"> {
  /** Installs what is missing, each as a release of its own. Otherwise a missing dependency refuses the apply. */
  withDependencies?: boolean;
}

/** A hop's steps are not known until the one before it has run, so each has an equal share of the count. */
const SHARE = 100;

/** Makes the events of several applies those of one. */
class Walk {
  readonly #applies: readonly PlannedHop[];
  readonly #options: ApplyOptions;
  /** The last of each release. */
  readonly #endings = new Map<string, Finished>();
  #done = 0;

  constructor(applies: readonly PlannedHop[], options: ApplyOptions) {
    this.#applies = applies;
    this.#options = options;
  }

  handle(index: number, { id, bundle }: PlannedHop, event: ReleaseEvent): void {
    const { onEvent, onNotice } = this.#options;
    const count = this.#applies.length;
    if (event.type === "finding") {
      // The bundle's own note says that its dependencies are not looked after, but here they are.
      if (event.rule !== "bundle-dependency") onEvent?.(event);
    } else if (event.type === "progress") {
      const hop = { number: index + 1, of: count, release: id.name, version: bundle.version };
      onEvent?.(count === 1 ? event : { ...event, ...this.#counted(index, event), hop });
    } else {
      this.#endings.set(id.name, event);
      if (event.outcome === "succeeded" && index < count - 1) onNotice?.(event.message);
      else onEvent?.({ type: "finished", ...this.ending(index, event) });
    }
  }

  ending(index: number, finished: Finished): Finished {
    const [stop, count] = [this.#applies[index], this.#applies.length];
    if (count === 1 || !stop) return finished;
    const all = [...this.#endings.values()];
    const gathered = {
      notVerified: all.flatMap(({ notVerified = [] }) => notVerified),
      kept: all.flatMap(({ kept = [] }) => kept),
    };
    if (finished.outcome === "succeeded") return { ...finished, ...gathered };
    const earlier = this.#applies.slice(0, index).map(({ bundle }) => bundle.name);
    const before = index > 0 ? `, after ${earlier.join(", ")} succeeded` : "";
    const message = `Stopped at hop ${index + 1} of ${count}, ${stop.bundle.name}${before}. That hop: ${finished.message}`;
    // A refusal promises that nothing has changed.
    return { ...finished, ...gathered, outcome: index > 0 ? "failed" : finished.outcome, message };
  }

  #counted(index: number, { operation, percent }: Progress): Partial<Progress> {
    // Going back after a failure is no progress towards the target.
    if (operation !== "rollback") this.#done = Math.max(this.#done, index * SHARE + percent);
    const [done, total] = [this.#done, this.#applies.length * SHARE];
    return { done, total, percent: percentOf(done, total), version: this.#applies.at(-1)?.bundle.version };
  }
}

/** What the user said of their operator, such as its mapping or its reference, does not hold for every apply. */
function optionsAt(stop: PlannedHop, applies: readonly PlannedHop[], options: ApplyOptions): ApplyOptions {
  const last = applies.at(-1);
  if (stop === last) return options;
  const common = { ...options, reference: undefined, imageFiles: undefined };
  return stop.id === last?.id ? common : { ...common, convert: undefined, adopt: undefined };
}

/**
 * Brings a release to a version of a catalog's package, along the upgrade path. Each hop is an ordinary apply and a
 * revision of its own, so the same call resumes wherever an earlier one stopped. It ends as `apply` does.
 */
export async function applyPackage(
  cluster: Cluster,
  id: ReleaseId,
  { catalog, ...request }: PackageRequest & { catalog: Catalog },
  options: ApplyPackageOptions = {},
): Promise<Finished> {
  validateReleaseId(id);
  validateOptions(options);
  const refuse = (message: string): Finished => conclude({ finished: { outcome: "refused", message } }, options);
  const planned = await planPath({ cluster, signal: options.signal, id, catalog, request }, options).catch(
    (error: unknown) => (error instanceof NoRouteError ? error : Promise.reject(error)),
  );
  if (planned instanceof NoRouteError) return refuse(`Refused, with nothing changed: ${planned.message}.`);
  const { applies, findings } = planned;
  for (const finding of findings) options.onEvent?.({ type: "finding", ...finding });
  if (verdictOf(findings) === "block") return refuse(refusalMessage(findings));

  // A bundle that cannot be read must show before the first write.
  const legs: { stop: PlannedHop; source: Source }[] = [];
  for (const stop of applies) {
    const loaded = await loadBundle(stop.bundle, { ...options, pullImages: true });
    legs.push({
      stop,
      source: loaded.source({ watchNamespaces: stop.id === id ? options.watchNamespaces : undefined }),
    });
  }
  if (applies.length > 1)
    options.onNotice?.(`The way there: ${applies.map(({ bundle }) => bundle.name).join(", then ")}.`);
  const walk = new Walk(applies, options);
  for (const [index, { stop, source }] of legs.entries()) {
    const onEvent = (event: ReleaseEvent): void => walk.handle(index, stop, event);
    const settings = { ...optionsAt(stop, applies, options), channel: stop.channel, onEvent };
    const finished = await apply(cluster, stop.id, source, settings);
    if (finished.outcome !== "succeeded" || index === legs.length - 1) return walk.ending(index, finished);
  }
  throw new Error("an upgrade path has at least one hop");
}
