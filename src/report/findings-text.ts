import { formatOrigin } from "../model/errors.js";
import type { Finding, NotChecked, Severity } from "../model/finding.js";
import { groupBy } from "../model/group-by.js";
import { fullNameOf, keyOf } from "../model/object.js";
import { type Colour, type Painter, printable, printableLine } from "./terminal-text.js";

const SEVERITY_COLOURS: Record<Severity, Colour> = { error: "red", warning: "yellow", info: "cyan" };

function indented(text: string): string {
  return printable(text).replace(/^/gm, "    ");
}

function findingText(finding: Finding, paint: Painter): string {
  const { severity, rule, path, message, remedy, origin, waived, repaired, repairCost } = finding;
  const label = (waived && `waived ${waived}`) ?? (repaired ? "repaired" : severity);
  const place = [path, origin && `(${formatOrigin(origin)})`].filter(Boolean).join(" ");
  const repair = repairCost && `${repaired ? "The plan mends it" : "--repair mends it"}: ${repairCost}.`;
  return [
    `  ${paint(SEVERITY_COLOURS[severity], label)} [${rule}] ${paint("dim", printableLine(place))}`.trimEnd(),
    ...[message, repaired ? undefined : remedy, repair].flatMap((text) => (text ? indented(text) : [])),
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
