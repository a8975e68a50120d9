import { fullNameOf, type Ref } from "../../core/k8s/object.js";
import { counted, groupBy, listed } from "../../core/primitives/index.js";
import type { FieldChange, ObjectChange, PlanReport, ReportedStep } from "../../core/release/reports/plan-report.js";
import { checkText, verdictLine } from "./check-text.js";
import { findingsText, notCheckedText } from "./findings-text.js";
import { chartNotesText, paragraphs, waitsText } from "./progress-text.js";
import { type Colour, type Painter, printable, printableLine, type Verbosity } from "./terminal-text.js";
import { type DiffLine, shortDiff } from "./value-diff.js";

const MARKS: Record<ObjectChange["change"], [string, Colour]> = {
  create: ["+", "green"],
  update: ["~", "yellow"],
  recreate: ["±", "red"],
  delete: ["-", "red"],
};

const LINE_COLOURS: Record<DiffLine["mark"], Colour> = { "-": "red", "+": "green", " ": "dim" };

/** The actions whose names in the JSON do not say what they do. */
const ACTIONS: Partial<Record<ReportedStep["action"], string>> = {
  widen: "add the new permissions to",
  trim: "remove the old permissions from",
  "run-hook": "apply the hook",
  "confirm-permissions": "confirm the permissions of",
  "await-answer": "wait for an answer from",
  "save-helm-record": "save a copy of Helm's record",
  "retire-helm-record": "delete Helm's record",
  "write-helm-record": "write Helm's record",
  disown: "take pawl's labels off",
  "mark-needed": "mark as needed by kept data:",
  reclaim: "take back the fields of",
  unshare: "stop sharing",
};

const FIELDS_SHOWN = 40;
const MAX_REPEATS = 3;

function fieldText({ path, before, after, reclaimedFrom }: FieldChange, paint: Painter, isWhole: boolean): string {
  const note = reclaimedFrom ? ` (undoes an edit by ${reclaimedFrom})` : "";
  const lines = shortDiff(before, after, { isWhole }).map(({ mark, text }) =>
    paint(LINE_COLOURS[mark], `      ${mark} ${printable(text)}`),
  );
  return [`    ${printableLine(`${path}${note}`)}`, ...lines].join("\n");
}

function changeText({ object, change, fields, yielded }: ObjectChange, paint: Painter, isWhole: boolean): string {
  const [mark, colour] = MARKS[change];
  const shown = isWhole ? fields : fields.slice(0, FIELDS_SHOWN);
  const hidden = fields.length - shown.length;
  return [
    paint(
      colour,
      `  ${mark} ${printableLine(fullNameOf(object))}${change === "recreate" ? " (deleted and recreated)" : ""}`,
    ),
    ...shown.map((field) => fieldText(field, paint, isWhole)),
    ...(hidden > 0 ? [`    and ${counted(hidden, "more field")}, which --verbose lists`] : []),
    ...yielded.map(({ path, manager }) => paint("dim", `    ${printableLine(`${path} stays as ${manager} has it`)}`)),
  ].join("\n");
}

/** `deployment/web in shop`, or for many objects their number by kind. */
function objectsText(objects: readonly [Ref, ...Ref[]]): string {
  if (objects.length === 1) return printableLine(fullNameOf(objects[0]));
  const kinds = [...groupBy(objects, ({ kind }) => kind)].map(([kind, same]) => `${same.length} ${kind}`);
  return printableLine(kinds.length === 1 ? `${kinds[0]} objects` : `${objects.length} objects: ${kinds.join(", ")}`);
}

/** New objects show no diff, so many of one kind share a line. What changes or goes is always named. */
export function changesText(changes: readonly ObjectChange[], paint: Painter, verbosity: Verbosity): string {
  const isFoldable = ({ change, fields }: ObjectChange): boolean =>
    change === "create" && fields.length === 0 && verbosity !== "verbose";
  const groups = groupBy(changes, (each): unknown => (isFoldable(each) ? each.object.kind : each));
  const lines = [...groups.values()].flatMap((same) => {
    if (same.length <= MAX_REPEATS) return same.map((change) => changeText(change, paint, verbosity === "verbose"));
    const names = listed(
      same.map(({ object }) => object.name),
      MAX_REPEATS,
    );
    return paint("green", `  + ${printableLine(`${same.length} ${same[0].object.kind} objects: ${names}`)}`);
  });
  return changes.length === 0 ? "" : [paint("bold", "Changes"), ...lines].join("\n");
}

/** Steps of one depth may run at once. Those that only join stages or confirm an object are left out. */
function stepsText(steps: readonly ReportedStep[], paint: Painter, verbosity: Verbosity): string {
  const depths = new Map<string, number>();
  const shown = steps.flatMap((step) => {
    const isShown = step.action !== "checkpoint" && step.action !== "unchanged" && !step.done;
    const depth = step.after.reduce((deepest, id) => Math.max(deepest, depths.get(id) ?? 0), 0) + Number(isShown);
    depths.set(step.id, depth);
    return isShown ? [{ ...step, depth }] : [];
  });
  const groups = groupBy(
    shown.sort((a, b) => a.depth - b.depth),
    ({ id, depth, action, noReturn }) => (noReturn || verbosity === "verbose" ? id : `${depth} ${action}`),
  );
  const rows = [...groups.values()].flatMap((same): (typeof same)[] =>
    same.length > MAX_REPEATS ? [same] : same.map((step) => [step]),
  );
  const lines = rows.map((same, index) => {
    const [{ action, noReturn, depth }] = same;
    const [first, ...others] = same.flatMap(({ object }) => object ?? []);
    const number = rows[index - 1]?.[0].depth === depth ? "" : `${depth}.`;
    const line = `${number.padStart(5)} ${ACTIONS[action] ?? action} ${first ? objectsText([first, ...others]) : "everything"}`;
    return noReturn
      ? `${line}\n${paint("yellow", `        point of no return: from here on, ${printableLine(noReturn)}`)}`
      : line;
  });
  return [paint("bold", "Steps"), ...lines].join("\n");
}

export function summaryOf({ operation, name, version, resumes, steps, changes }: PlanReport): string {
  const counts = Object.keys(MARKS).map(
    (kind) => [changes.filter(({ change }) => change === kind).length, `to ${kind}`] as const,
  );
  const unchanged = steps.filter(({ action }) => action === "unchanged").length;
  const parts = [...counts, [unchanged, "unchanged"] as const]
    .filter(([count]) => count > 0)
    .map((part) => part.join(" "));
  const aim = `${resumes ? "Resume the" : "Plan:"} ${operation} ${resumes ? "of " : ""}${name} ${operation === "upgrade" ? "to " : ""}${version}`;
  return printableLine(
    `${aim}, in ${counted(steps.length, "step")}${parts.length > 0 ? `: ${listed(parts, parts.length)}` : ""}.`,
  );
}

export function planText(
  report: PlanReport,
  paint: Painter,
  verbosity: Verbosity = "normal",
  withSteps = true,
): string {
  const isBlocked = report.verdict === "block";
  if (verbosity === "quiet") return checkText(report, paint, verbosity);
  return paragraphs(
    chartNotesText(report.notes, paint, verbosity),
    changesText(report.changes, paint, verbosity),
    isBlocked || !withSteps ? "" : stepsText(report.steps, paint, verbosity),
    isBlocked || report.operation !== "uninstall" ? "" : waitsText("Kept", report.kept, paint, verbosity),
    findingsText(report.findings, paint, verbosity),
    notCheckedText(report.notChecked, paint),
    [...(isBlocked ? [] : [summaryOf(report)]), paint(isBlocked ? "red" : "green", verdictLine(report))].join("\n"),
  );
}
