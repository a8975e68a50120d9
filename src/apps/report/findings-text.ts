import { fullNameOf, keyOf, nameOf } from "../../core/k8s/object.js";
import { counted, formatOrigin, groupBy, listed, shortened, spelled } from "../../core/primitives/index.js";
import { type Finding, fixesOf, type NotChecked, type Severity } from "../../core/release/finding.js";
import { paragraphs } from "./progress-text.js";
import { type Colour, type Painter, printable, printableLine, type Verbosity } from "./terminal-text.js";

const SEVERITY_COLOURS: Record<Severity, Colour> = { error: "red", warning: "yellow", info: "cyan" };

function indented(text: string): string {
  return printable(text).replace(/^/gm, "    ");
}

export function labelOf({ severity, waived, repaired }: Finding): string {
  return (waived && `waived ${waived}`) ?? (repaired ? "repaired" : severity);
}

/** What follows a finding's message: what to do, or why nothing is done. */
export function adviceOf(finding: Finding, label = "Fix: "): string[] {
  const { severity, repaired, repairCost, waiverReason } = finding;
  const [remedy, repair] = fixesOf(finding).map((parts) => spelled(parts));
  const advice = repaired
    ? [`The plan fixes it: ${repairCost}.`]
    : [remedy && severity !== "info" ? label + remedy : remedy, repair];
  return [...advice, waiverReason && `Waived: ${waiverReason}`].flatMap((text) => text || []);
}

export function isNote({ severity, waived, repaired }: Finding): boolean {
  return severity === "info" && !waived && !repaired;
}

function findingText(finding: Finding, paint: Painter): string {
  const { severity, rule, path, message, origin } = finding;
  const place = [path, origin && `(${formatOrigin(origin)})`].filter(Boolean).join(" ");
  return [
    `  ${paint(SEVERITY_COLOURS[severity], labelOf(finding))} [${rule}] ${paint("dim", printableLine(place))}`.trimEnd(),
    ...[message, ...adviceOf(finding)].map(indented),
  ].join("\n");
}

/** A few repeats are easier to read in full, each with its place. */
const MAX_REPEATS = 3;
const MAX_NAMED = 10;
const MAX_NOTE_LENGTH = 160;

function namesOf(findings: readonly Finding[], max: number): string {
  return printableLine(listed([...new Set(findings.map(({ object }) => nameOf(object)))], max));
}

/** One line for each note, or for each rule that has several. */
function notesText(notes: readonly Finding[], paint: Painter): string {
  const lines = [...groupBy(notes, ({ rule }) => rule)].flatMap(([rule, same]) =>
    same.length > MAX_REPEATS
      ? `  [${rule}] ${counted(same.length, "note")}, on ${namesOf(same, MAX_REPEATS)}`
      : same.map(
          ({ object, message }) =>
            `  [${rule}] ${printableLine(`${nameOf(object)}: ${shortened(message.split("\n")[0] ?? "", MAX_NOTE_LENGTH)}`)}`,
        ),
  );
  return notes.length === 0 ? "" : [`${paint("bold", "Notes")} (--verbose shows them in full)`, ...lines].join("\n");
}

/** Grouped by object, in the order in which the objects first appear. What many objects share is told once. */
export function findingsText(findings: readonly Finding[], paint: Painter, verbosity: Verbosity = "normal"): string {
  const folds = verbosity !== "verbose";
  const shown = findings.filter((each) =>
    verbosity === "quiet" ? each.severity === "error" : !folds || !isNote(each),
  );
  const wordsOf = (each: Finding): string =>
    JSON.stringify([labelOf(each), each.rule, each.path, each.message, each.remedy]);
  const repeats = new Map(
    [...groupBy(shown, wordsOf).values()]
      .filter((same) => folds && same.length > MAX_REPEATS)
      .map(([first, ...rest]) => [first, rest]),
  );
  const folded = new Set([...repeats.values()].flat());
  const textOf = (finding: Finding): string => {
    const others = repeats.get(finding);
    const sequel =
      others && `\n    The same goes for ${counted(others.length, "more object")}: ${namesOf(others, MAX_NAMED)}.`;
    return findingText(finding, paint) + (sequel ?? "");
  };
  const groups = groupBy(
    shown.filter((each) => !folded.has(each)),
    ({ object }) => keyOf(object),
  );
  return paragraphs(
    verbosity === "normal" ? notesText(findings.filter(isNote), paint) : "",
    ...[...groups.values()].map((group) =>
      [paint("bold", printableLine(fullNameOf(group[0].object))), ...group.map(textOf)].join("\n"),
    ),
  );
}

export function notCheckedText(notChecked: readonly NotChecked[], paint: Painter): string {
  if (notChecked.length === 0) return "";
  const lines = notChecked.map(({ what, why }) => `  ${printableLine(`${what}: ${why}`)}`);
  return [paint("bold", "Not checked"), ...lines].join("\n");
}
