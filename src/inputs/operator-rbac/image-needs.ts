import type { KubeObject } from "../../core/k8s/object.js";
import type { OperatorNeeds } from "../../core/release/need.js";
import { openImage } from "../../io/oci/image.js";
import type { PullOptions } from "../../io/oci/options.js";
import { addAnsibleNeeds } from "./ansible/watch-needs.js";
import { Budget } from "./budget.js";
import { addChartNeeds } from "./helm/chart-needs.js";
import { NeedList } from "./need-list.js";
import { filesInDirectory, filesInImage, type OperatorFiles } from "./operator-files.js";
import { addControllerNeeds, defaultSpecOf, readWatches } from "./watches.js";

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
  const list = new NeedList();
  for (const watch of watches) {
    options.signal?.throwIfAborted();
    const spec = defaultSpecOf(watch.type, options.crds ?? []);
    const reading = { files, watch, watched, spec, list, budget: new Budget() };
    addControllerNeeds(watch, list);
    if (watch.entry.chart) await addChartNeeds(reading);
    else addAnsibleNeeds(reading);
  }
  return { operatorType: watches.some(({ entry }) => entry.chart) ? "helm" : "ansible", watched, ...list.result() };
}
