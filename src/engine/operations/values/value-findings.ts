import type { KubeObject } from "../../../core/k8s/object.js";
import { containersOf } from "../../../core/k8s/workload.js";
import { formatPath, groupBy, InputError, listed, withoutValueAt } from "../../../core/primitives/index.js";
import { jsonEqual, stringAt } from "../../../core/primitives/json.js";
import type { Finding } from "../../../core/release/finding.js";
import { type ReleaseId, releaseRef } from "../../../core/release/release.js";
import type { ChartValues } from "../../../core/release/values/chart-values.js";
import {
  type ChartOutline,
  type Leaf,
  pinnedImageValues,
  successorKeyOf,
  suspectedValues,
} from "../../../core/release/values/value-changes.js";
import type { ChartSource, RenderContext, Source } from "../../../inputs/sources/source.js";
import { type RenderOptions, renderContextOf } from "../render.js";

/** The chart that runs. Its `chart` can be rendered again; failing that, its `templates` may be known. */
export interface FormerChart {
  values: ChartValues;
  chart?: ChartSource;
  templates?: ReadonlyMap<string, Uint8Array>;
}

/** Each value beyond these is taken to be read, so that a check stays quick. */
const MAX_RENDERINGS = 24;

function outlineOf(
  { defaults = {}, appVersion }: ChartValues,
  files: ReadonlyMap<string, Uint8Array> = new Map(),
): ChartOutline {
  const templates = [...files].filter(([path]) => path.startsWith("templates/"));
  return { defaults, appVersion, text: templates.map(([, bytes]) => Buffer.from(bytes).toString()).join("\n") };
}

function fieldsOf(value: unknown, path = "", fields = new Map<string, unknown>()): Map<string, unknown> {
  if (typeof value !== "object" || value === null) return fields.set(path, value);
  for (const [key, inner] of Object.entries(value)) fieldsOf(inner, `${path}/${key}`, fields);
  return fields;
}

/** Renders one chart with and without some of its values. */
class Experiment {
  readonly #chart: ChartSource;
  readonly #values: ChartValues;
  readonly #context: RenderContext;
  #baselines: Promise<(KubeObject[] | undefined)[]> | undefined;
  #left = MAX_RENDERINGS;

  constructor(chart: ChartSource, values: ChartValues, context: RenderContext) {
    this.#chart = chart;
    this.#values = values;
    this.#context = context;
  }

  /** Undefined if it does not render. */
  without(leaves: readonly Leaf[]): Promise<KubeObject[] | undefined> {
    const supplied = leaves.reduce((rest, { path }) => withoutValueAt(rest, path), this.#values.supplied);
    return this.#chart.renderWith({ ...this.#values, supplied }, this.#context).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      return undefined;
    });
  }

  /** Those that make no difference. Undefined if the chart needs a cluster to render. */
  async ignoredAmong(leaves: readonly Leaf[]): Promise<Leaf[] | undefined> {
    if (leaves.length === 0 || this.#left-- <= 0) return [];
    // What differs between two equal renderings is generated, and proves nothing.
    const [[first, second], varied] = await Promise.all([
      (this.#baselines ??= Promise.all([this.without([]), this.without([])])),
      this.without(leaves),
    ]);
    if (!first || !second) return undefined;
    const [a, b, c] = [fieldsOf(first), fieldsOf(second), fieldsOf(varied)];
    if (a.size === c.size && [...a].every(([path, value]) => b.get(path) !== value || c.get(path) === value))
      return [...leaves];
    if (leaves.length === 1) return [];
    const half = Math.ceil(leaves.length / 2);
    const parts = await Promise.all([leaves.slice(0, half), leaves.slice(half)].map((part) => this.ignoredAmong(part)));
    return parts.flatMap((part) => part ?? []);
  }
}

/** No value is quoted, since any may be a credential. */
function ignoredFinding(leaves: readonly Leaf[], successors: readonly string[], id: ReleaseId): Finding {
  return {
    rule: "value-ignored",
    severity: "warning",
    object: releaseRef(id),
    message: `you set ${listed(
      leaves.map(({ path }) => formatPath(path)),
      10,
    )}, which the new chart no longer reads`,
    remedy:
      successors.length > 0
        ? `Set ${listed(successors, 10)} instead, if the chart's values.yaml shows that to be the new name.`
        : "Look in the chart's values.yaml and upgrade notes for what replaces it, or remove it.",
  };
}

function imagesIn(objects: readonly KubeObject[] = []): Set<string> {
  return new Set(
    objects
      .flatMap(containersOf)
      .flatMap((container) => stringAt(container, "image")?.replace(/(?<=@sha256:\w{12})\w+/, "…") ?? []),
  );
}

async function pinnedFindings(leaves: readonly Leaf[], experiment: Experiment, id: ReleaseId): Promise<Finding[]> {
  if (leaves.length === 0) return [];
  const [pinned, free] = await Promise.all([experiment.without([]), experiment.without(leaves)]);
  const [had, would] = [imagesIn(pinned), imagesIn(free)];
  const [kept, missed] = [[...had].filter((image) => !would.has(image)), [...would].filter((image) => !had.has(image))];
  if (kept.length === 0 || missed.length === 0) return [];
  return [
    {
      rule: "image-pinned",
      severity: "warning",
      object: releaseRef(id),
      message: `your values keep the old chart's ${listed(kept)}, where the new chart has ${listed(missed)}`,
      remedy: `Remove ${listed(
        leaves.map(({ path }) => formatPath(path)),
        10,
      )} from your values, unless the old image is meant.`,
    },
  ];
}

/** What the user's values no longer do under a new chart. Most upgrades give no cause to render anything. */
export async function valueFindings(
  { chart }: Source,
  former: FormerChart | undefined,
  rendering: RenderOptions,
): Promise<Finding[]> {
  if (!chart || !former || jsonEqual(chart.values.supplied, {})) return [];
  const { values } = chart;
  const [old, next] = [
    outlineOf(former.values, former.chart?.files ?? former.templates),
    outlineOf(values, chart.files),
  ];
  const context = await renderContextOf(rendering);
  const experiment = new Experiment(chart, values, context);
  const unread = (await experiment.ignoredAmong(suspectedValues(values.supplied, old, next))) ?? [];
  // A value of a feature that is turned off made no difference before, either.
  const idle =
    former.chart &&
    (await new Experiment(former.chart, { ...former.values, supplied: values.supplied }, context).ignoredAmong(unread));
  const ignored = unread.filter((leaf) => !idle?.includes(leaf));
  const bySuccessor = groupBy(ignored, ({ path }) => (successorKeyOf(path, old, next) ? path[0] : undefined));
  const successorsOf = (leaves: readonly Leaf[]): string[] =>
    leaves.flatMap(({ path }) => formatPath(successorKeyOf(path, old, next) ?? []) || []);
  return [
    ...[...bySuccessor.values()].map((leaves) => ignoredFinding(leaves, successorsOf(leaves), context.id)),
    ...(await pinnedFindings(pinnedImageValues(values.supplied, old, next), experiment, context.id)),
  ];
}
