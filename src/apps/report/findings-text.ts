import { fullNameOf, keyOf } from "../../core/k8s/object.js";
import { formatOrigin } from "../../core/primitives/errors.js";
import { groupBy } from "../../core/primitives/group-by.js";
import type { Finding, NotChecked, Severity } from "../../core/release/finding.js";
import { type Colour, type Painter, printable, printableLine } from "./terminal-text.js";

const SEVERITY_COLOURS: Record<Severity, Colour> = { error: "red", warning: "yellow", info: "cyan" };

function indented(text: string): string {
  return printable(text).replace(/^/gm, "    ");
}

export function labelOf({ severity, waived, repaired }: Finding): string {
  return (waived && `waived ${waived}`) ?? (repaired ? "repaired" : severity);
}

/** What follows a finding's message: what to do, or why nothing is done. */
export function adviceOf({ remedy, repaired, repairCost, waiverReason }: Finding): string[] {
  const repair = repairCost && `${repaired ? "The plan mends it" : "--repair mends it"}: ${repairCost}.`;
  return [repaired ? undefined : remedy, repair, waiverReason && `Waived: ${waiverReason}`].flatMap(
    (text) => text || [],
  );
}

function findingText(finding: Finding, paint: Painter): string {
  const { severity, rule, path, message, origin } = finding;
  const place = [path, origin && `(${formatOrigin(origin)})`].filter(Boolean).join(" ");
  return [
    `  ${paint(SEVERITY_COLOURS[severity], labelOf(finding))} [${rule}] ${paint("dim", printableLine(place))}`.trimEnd(),
    ...[message, ...adviceOf(finding)].map(indented),
  ].join("\n");
}

/** Findings grouped by object, in the order in which the objects first appear. */
export function findingsText(findings: readonly Finding[], paint: Painter): string {
  return [...groupBy(findings, ({ object }) => keyOf(object)).values()]
    .map((group) => {
      const heading = paint("bold", printableLine(fullNameOf(group[0].object)));
      return [heading, ...group.map((finding) => findingText(finding, paint))].join("\n");
    })
    .join("\n\n");
}

export function notCheckedText(notChecked: readonly NotChecked[], paint: Painter): string {
  if (notChecked.length === 0) return "";
  const lines = notChecked.map(({ what, why }) => `  ${printableLine(`${what}: ${why}`)}`);
  return [paint("bold", "Not checked"), ...lines].join("\n");
}
