import { type Waiver, withWaivers } from "../../../core/checks/waivers.js";
import { nameOf } from "../../../core/k8s/object.js";
import { formatPath, InputError, listed } from "../../../core/primitives/index.js";
import { jsonEqual } from "../../../core/primitives/json.js";
import { type CheckResult, type Finding, verdictOf } from "../../../core/release/finding.js";
import { type ReleaseId, releaseRef } from "../../../core/release/release.js";
import type { ObjectChange } from "../../../core/release/reports/plan-report.js";
import { describeRevision, droppedKeys, type ValuesOrigin } from "../../../core/release/values/chart-values.js";
import type { ChartSource, Source } from "../../../inputs/sources/source.js";
import type { CurrentValues } from "./current-values.js";

export interface ValuesChoice {
  /** With the values that it is to be rendered with. */
  source: Source;
  /** Present if some of them are those of the current revision. */
  origin?: ValuesOrigin;
  findings: Finding[];
  /** Present if it should have had the current revision's values, and has the chart's defaults. */
  unknown?: Extract<CurrentValues, { unknown: string }>;
}

const KEYS_SHOWN = 10;

export function droppedFindings(id: ReleaseId, { chart }: Source, current: CurrentValues | undefined): Finding[] {
  if (!chart || !current || current.unknown !== undefined) return [];
  const keys = droppedKeys(current.values.supplied, chart.values.supplied, chart.values.defaults).map(formatPath);
  if (keys.length === 0) return [];
  const what = `${listed(keys, KEYS_SHOWN)}, which ${describeRevision(current.origin)} sets`;
  const about = { rule: "values-dropped", object: releaseRef(id) };
  if (chart.emptyInputs.length === 0) {
    const remedy =
      chart.mode === "replace"
        ? "Pass --reuse-values to keep what the flags leave out, or --reset-values if this is meant."
        : "That revision did not succeed. Give its values again to keep them.";
    return [{ ...about, severity: "warning", message: `the new values drop ${what}`, remedy }];
  }
  const message = `${listed(chart.emptyInputs)} gave no values, which would drop ${what}`;
  const remedy = "Check the command that was to write the values. If this is meant, pass --reset-values.";
  return [{ ...about, severity: "error", message, remedy }];
}

/** A template may fail on a value that the user did not give this time. */
function namingOrigin(source: Source, origin: ValuesOrigin): Source {
  const render: Source["render"] = (context) =>
    source.render(context).catch((error: unknown) => {
      if (error instanceof InputError) error.message += ` (with the values of ${describeRevision(origin)})`;
      throw error;
    });
  return { ...source, render };
}

/** Whether the current revision's values have any bearing on this source. */
export function needsCurrentValues({ chart }: Source): boolean {
  return chart !== undefined && chart.mode !== "reset";
}

/** Decides on a chart's values as `helm upgrade` does. */
export function chooseValues(id: ReleaseId, source: Source, current: CurrentValues | undefined): ValuesChoice {
  const { chart } = source;
  if (!chart || !current || chart.mode === "reset") return { source, findings: [] };
  if (chart.mode === "replace") return { source, findings: droppedFindings(id, source, current) };
  if (current.unknown !== undefined) return { source, findings: [], unknown: current };
  const merged = chart.over(current.values);
  const isPlain = merged.digest === source.digest && jsonEqual(current.values.supplied, {});
  if (isPlain) return { source: merged, findings: [] };
  return { source: namingOrigin(merged, current.origin), origin: current.origin, findings: [] };
}

const withoutTag = (image: string | undefined): string | undefined => image?.replace(/(?::[^:/@]*)?(?:@.*)?$/, "");

/** Any new version adds things, and changes labels, annotations and the tags of images. */
function mayComeFromValues({ change, fields }: ObjectChange, isSameVersion: boolean): boolean {
  if (change === "delete" || change === "recreate") return true;
  if (isSameVersion) return change === "create" || fields.length > 0;
  return fields.some(
    ({ path, before, after }) =>
      before !== undefined &&
      !(after !== undefined && /\bmetadata\.(?:labels|annotations)\b/.test(path)) &&
      !(path.endsWith(".image") && withoutTag(before) === withoutTag(after)),
  );
}

function readsValues({ files }: ChartSource): boolean {
  return [...files].some(([path, bytes]) => path.startsWith("charts/") || Buffer.from(bytes).includes("Values"));
}

/** An error if the chart's defaults may be the cause of one of the plan's changes. */
export function unknownValuesFindings(
  id: ReleaseId,
  { source: { chart }, unknown }: ValuesChoice,
  plan?: { version: string; changes: readonly ObjectChange[] },
): Finding[] {
  if (!chart || !unknown) return [];
  const changes = plan && readsValues(chart) ? plan.changes : [];
  const affected = changes.filter((change) => mayComeFromValues(change, plan?.version === unknown.version));
  const effect =
    affected.length > 0
      ? `the chart's defaults would change or prune ${listed(affected.map(({ object }) => nameOf(object)))}`
      : "the chart's defaults stand in for them";
  return [
    {
      rule: "values-unknown",
      severity: affected.length > 0 ? "error" : "warning",
      object: releaseRef(id),
      message: `${unknown.unknown}, and ${effect}`,
      remedy: "Give the release's values in full with -f or --set, or pass --reset-values if it has none.",
    },
  ];
}

export function withFindings<Result extends CheckResult>(
  result: Result,
  more: readonly Finding[],
  waivers: readonly Waiver[] = [],
): Result {
  const findings = [...more.map((finding) => withWaivers(finding, waivers)), ...result.findings];
  return { ...result, findings, verdict: verdictOf(findings) };
}
