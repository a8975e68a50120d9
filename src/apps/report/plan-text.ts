import { fullNameOf } from "../../core/k8s/object.js";
import { counted, listed } from "../../core/primitives/wording.js";
import type { FieldChange, ObjectChange } from "../../core/release/reports/change.js";
import type { PlanReport, ReportedStep } from "../../core/release/reports/plan-report.js";
import { verdictLine } from "./check-text.js";
import { findingsText, notCheckedText } from "./findings-text.js";
import { paragraphs, waitsText } from "./progress-text.js";
import { type Colour, type Painter, printable, printableLine } from "./terminal-text.js";
import { type DiffLine, valueDiff } from "./value-diff.js";

const MARKS: Record<ObjectChange["change"], [string, Colour]> = {
  create: ["+", "green"],
  update: ["~", "yellow"],
  recreate: ["±", "red"],
  delete: ["-", "red"],
};

const LINE_COLOURS: Record<DiffLine["mark"], Colour> = { "-": "red", "+": "green", " ": "dim" };

const FIELDS_SHOWN = 40;

function fieldText({ path, before, after, reclaimedFrom }: FieldChange, paint: Painter): string {
  const note = reclaimedFrom ? ` (undoes an edit by ${reclaimedFrom})` : "";
  const lines = valueDiff(before, after).map(({ mark, text }) =>
    paint(LINE_COLOURS[mark], `      ${mark} ${printable(text)}`),
  );
  return [`    ${printableLine(`${path}${note}`)}`, ...lines].join("\n");
}

function changeText({ object, change, fields, yielded }: ObjectChange, paint: Painter): string {
  const [mark, colour] = MARKS[change];
  const hidden = fields.length - FIELDS_SHOWN;
  return [
    paint(
      colour,
      `  ${mark} ${printableLine(fullNameOf(object))}${change === "recreate" ? " (deleted and made anew)" : ""}`,
    ),
    ...fields.slice(0, FIELDS_SHOWN).map((field) => fieldText(field, paint)),
    ...(hidden > 0 ? [`    and ${counted(hidden, "more field")}, which -o json lists`] : []),
    ...yielded.map(({ path, manager }) => paint("dim", `    ${printableLine(`${path} stays as ${manager} has it`)}`)),
  ].join("\n");
}

/** Steps of one depth may run at once. Those that only join stages or confirm an object are left out. */
function stepsText(steps: readonly ReportedStep[], paint: Painter): string {
  const depths = new Map<string, number>();
  const shown = steps.flatMap((step) => {
    const isShown = step.action !== "checkpoint" && step.action !== "unchanged" && !step.done;
    const depth = step.after.reduce((deepest, id) => Math.max(deepest, depths.get(id) ?? 0), 0) + Number(isShown);
    depths.set(step.id, depth);
    return isShown ? [{ step, depth }] : [];
  });
  const lines = shown
    .sort((a, b) => a.depth - b.depth)
    .map(({ step: { action, object, noReturn }, depth }, index) => {
      const number = shown[index - 1]?.depth === depth ? "" : `${depth}.`;
      const line = `${number.padStart(5)} ${action} ${object ? printableLine(fullNameOf(object)) : "everything"}`;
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

export function planText(report: PlanReport, paint: Painter): string {
  const { changes, verdict } = report;
  return paragraphs(
    changes.length === 0
      ? ""
      : [paint("bold", "Changes"), ...changes.map((change) => changeText(change, paint))].join("\n"),
    verdict === "block" ? "" : stepsText(report.steps, paint),
    verdict === "block" || report.operation !== "uninstall" ? "" : waitsText("Kept", report.kept, paint),
    findingsText(report.findings, paint),
    notCheckedText(report.notChecked, paint),
    [
      ...(verdict === "block" ? [] : [summaryOf(report)]),
      paint(verdict === "block" ? "red" : "green", verdictLine(report)),
    ].join("\n"),
  );
}
