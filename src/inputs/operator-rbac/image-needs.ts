import { setImmediate as nextTurn } from "node:timers/promises";
import { isKind } from "../../core/k8s/kinds.js";
import { selectorMatches } from "../../core/k8s/label-selector.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { type JsonObject, objectAt } from "../../core/primitives/json.js";
import type { Delegation, Need, Needs, OperatorNeeds } from "../../core/release/need.js";
import { openImage } from "../../io/oci/image.js";
import type { PullOptions } from "../../io/oci/options.js";
import { addAnsibleNeeds } from "./ansible/watch-needs.js";
import { Budget } from "./budget.js";
import { addChartNeeds } from "./helm/chart-needs.js";
import { NeedList } from "./need-list.js";
import { filesInDirectory, filesInImage, type OperatorFiles } from "./operator-files.js";
import { addControllerNeeds, defaultSpecOf, readWatches, type Watch } from "./watches.js";

export interface ImageNeedsOptions extends PullOptions {
  /** Stands for the image's folder that holds `watches.yaml`. With it, nothing is pulled. */
  directory?: string;
  /** Whether the image may be read from its registry. */
  pull?: boolean;
  /** The operator's CRDs, whose defaults overrule those of its roles and charts. */
  crds?: readonly KubeObject[];
}

async function filesOf(image: string, options: ImageNeedsOptions): Promise<OperatorFiles | undefined> {
  if (options.directory !== undefined) return filesInDirectory(options.directory);
  return options.pull ? filesInImage(await openImage(image, options), image) : undefined;
}

/** A name or a namespace that only one resource gives stays open: a role is written for all of them. */
function withNamesOf(defaults: Needs, own: Needs): Needs {
  const keyOf = ({ origin }: Need | Delegation, text: string | undefined): string => JSON.stringify([origin, text]);
  const names = new Set(defaults.needs.map((need) => keyOf(need, need.name)));
  const namespaces = new Set([...defaults.needs, ...defaults.delegations].map((each) => keyOf(each, each.namespace)));
  const placed = <T extends Need | Delegation>(each: T): T =>
    namespaces.has(keyOf(each, each.namespace)) ? each : { ...each, namespace: undefined };
  return {
    ...own,
    needs: own.needs.map((need) => placed(names.has(keyOf(need, need.name)) ? need : { ...need, name: undefined })),
    delegations: own.delegations.map(placed),
  };
}

/**
 * What an Ansible or Helm operator's image shows it to need. Undefined for any other image, and when there is neither
 * a directory nor leave to pull. Throws `InputError` for a bad directory or bad watches, and `PullError` if the image
 * cannot be had.
 */
export async function imageNeeds(image: string, options: ImageNeedsOptions): Promise<OperatorNeeds | undefined> {
  const files = await filesOf(image, options);
  if (!files) return undefined;
  const watches = readWatches(files);
  const watched = watches.map(({ type }) => type);
  const read = async (chosen: readonly Watch[], specOf: (watch: Watch) => JsonObject): Promise<Needs> => {
    const list = new NeedList();
    for (const watch of chosen) {
      // Reading does not wait, so this is when a signal gets through.
      await nextTurn();
      options.signal?.throwIfAborted();
      const reading = { files, watch, watched, spec: specOf(watch), list, budget: new Budget() };
      addControllerNeeds(watch, list);
      if (watch.entry.chart) await addChartNeeds(reading);
      else addAnsibleNeeds(reading);
    }
    return list.result();
  };
  const watchesOn = (resource: KubeObject): Watch[] =>
    watches.filter(
      ({ type, entry }) => isKind(resource, type) && selectorMatches(entry.selector, resource.metadata.labels),
    );
  const byDefault = await read(watches, ({ type }) => defaultSpecOf(type, options.crds ?? []));
  return {
    operatorType: watches.some(({ entry }) => entry.chart) ? "helm" : "ansible",
    watched,
    ...byDefault,
    selects: (resource) => watchesOn(resource).length > 0,
    needsFor: async (resource) =>
      withNamesOf(byDefault, await read(watchesOn(resource), () => objectAt(resource, "spec") ?? {})),
  };
}
