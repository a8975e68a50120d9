import { nameOf } from "../../core/k8s/object.js";
import { counted, groupBy, listed, shortened } from "../../core/primitives/index.js";
import type { Severity } from "../../core/release/finding.js";
import type {
  AuditReport,
  CatalogProblem,
  CheckedEdge,
  PackageSummary,
  PathReport,
} from "../../core/release/reports/catalog-report.js";
import { paragraphs } from "./progress-text.js";
import { type Colour, type Painter, printableLine, table } from "./terminal-text.js";

const VERDICTS: Record<CheckedEdge["verdict"], [Colour, string]> = {
  pass: ["green", "passes"],
  warn: ["yellow", "warns"],
  block: ["red", "blocked"],
  unchecked: ["dim", "not checked"],
};
const FINDINGS_SHOWN = 3;

const marked = (name: string, deprecation?: string): string => (deprecation ? `${name} (deprecated)` : name);
const lines = (texts: readonly string[]): string => texts.map(printableLine).join("\n");

export function packagesText(packages: readonly PackageSummary[]): string {
  const rows = packages.map(({ name, defaultChannel, channels, bundles, deprecation }) => [
    marked(name, deprecation),
    defaultChannel ?? "-",
    channels.find((channel) => channel.name === defaultChannel)?.head?.version ?? "-",
    String(channels.length),
    String(bundles),
  ]);
  return table([["PACKAGE", "DEFAULT CHANNEL", "HEAD", "CHANNELS", "BUNDLES"], ...rows]);
}

export function packageText({ name, defaultChannel, channels, deprecation }: PackageSummary): string {
  const rows = channels.map((channel) => [
    marked(channel.name === defaultChannel ? `${channel.name} (default)` : channel.name, channel.deprecation),
    channel.head?.name ?? "-",
    listed(
      channel.bundles.map((bundle) => marked(bundle.version, bundle.deprecation)),
      6,
    ),
  ]);
  const subjects = [{ name, deprecation }, ...channels, ...channels.flatMap(({ bundles }) => bundles)];
  const notes = subjects.flatMap((each) => (each.deprecation ? `${each.name} is deprecated: ${each.deprecation}` : []));
  return paragraphs(table([["CHANNEL", "HEAD", "VERSIONS"], ...rows]), lines([...new Set(notes)]));
}

function problemLines(problems: readonly CatalogProblem[], paint: Painter): string {
  const label = ({ severity }: CatalogProblem): string => paint(severity === "error" ? "red" : "yellow", severity);
  return problems.map((each) => `${label(each)} [${each.kind}] ${printableLine(each.message)}`).join("\n");
}

/** The errors come last, where a terminal leaves them in view. */
export function validationText(problems: readonly CatalogProblem[], packages: number, paint: Painter): string {
  const of = (severity: Severity): CatalogProblem[] => problems.filter((each) => each.severity === severity);
  const [errors, warnings] = [of("error"), of("warning")];
  const summary = `${counted(packages, "package")}: ${counted(errors.length, "error")}, ${counted(warnings.length, "warning")}.`;
  return paragraphs(
    problemLines(warnings, paint),
    problemLines(errors, paint),
    paint(errors.length > 0 ? "red" : "green", summary),
  );
}

function edgeText(edge: CheckedEdge, paint: Painter, subject = ""): string {
  const wanted = edge.verdict === "block" ? "error" : "warning";
  const findings = edge.findings.filter(({ severity }) => severity === wanted);
  const details = [
    ...findings.slice(0, FINDINGS_SHOWN).map(({ rule, object, message }) => `[${rule}] ${nameOf(object)}: ${message}`),
    ...(findings.length > FINDINGS_SHOWN ? [`and ${findings.length - FINDINGS_SHOWN} more, which -o json lists`] : []),
  ];
  const heading = printableLine(`${subject}${edge.fromVersion || edge.from} -> ${edge.toVersion} (${edge.kind}):`);
  const indented = details.map((text) => `    ${shortened(printableLine(text), 300)}`);
  return [`  ${heading} ${paint(...VERDICTS[edge.verdict])}`, ...indented].join("\n");
}

function section(heading: string, body: readonly string[], paint: Painter): string {
  return body.length === 0 ? "" : [paint("bold", printableLine(heading)), ...body].join("\n");
}

function uncheckedText(edges: readonly CheckedEdge[], paint: Painter): string {
  const unchecked = edges.filter(({ verdict }) => verdict === "unchecked");
  const reasons = [...groupBy(unchecked, ({ notChecked }) => notChecked[0]?.why)].map(([why, group]) => {
    const packages = listed([...new Set(group.map((edge) => edge.package))]);
    return `  ${printableLine(`${counted(group.length, "edge")} of ${packages}: ${why}`)}`;
  });
  return section("Not checked", reasons, paint);
}

export function pathText(path: PathReport, paint: Painter): string {
  const { from, to, hops, avoided, channel } = path;
  const edges = (list: readonly CheckedEdge[]): string[] => list.map((edge) => edgeText(edge, paint));
  const heading = `${path.package} ${from.version || from.name} to ${to.version} in channel ${channel}: ${counted(hops.length, "hop")}`;
  return paragraphs(
    hops.length > 0
      ? section(heading, edges(hops), paint)
      : lines([`${from.name} needs no upgrade in channel ${channel}.`]),
    section("Avoided", edges(avoided), paint),
    uncheckedText(hops, paint),
    lines(path.deprecations),
    path.blocked ? paint("red", "Every route has a blocked edge.") : "",
  );
}

export function auditText({ edges, problems, counts, packages }: AuditReport, paint: Painter): string {
  const blocked = edges.filter(({ verdict }) => verdict === "block");
  const tally = `${counts.block} blocked, ${counts.warn} with warnings, ${counts.pass} passed, ${counts.unchecked} not checked`;
  return paragraphs(
    problemLines(
      problems.filter(({ severity }) => severity === "error"),
      paint,
    ),
    uncheckedText(edges, paint),
    section(
      "Blocked",
      blocked.map((edge) => edgeText(edge, paint, `${edge.package} `)),
      paint,
    ),
    paint(
      counts.block + counts.unchecked > 0 ? "red" : "green",
      `${counted(edges.length, "edge")} in ${counted(packages, "package")}: ${tally}.`,
    ),
  );
}
