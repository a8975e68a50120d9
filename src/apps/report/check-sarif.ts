import { isAbsolute, relative, sep } from "node:path";
import { unescape } from "node:querystring";
import { pathToFileURL } from "node:url";
import { fullNameOf } from "../../core/k8s/object.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { CheckResult, Finding, Severity } from "../../core/release/finding.js";
import { adviceOf } from "./findings-text.js";
import { shownLocation } from "./report-page.js";

const LEVELS: Record<Severity, string> = { error: "error", warning: "warning", info: "note" };

export interface SarifContext {
  version: string;
  rules: readonly { name: string; summary: string }[];
  /** The new version's location, on which a finding about a live object is pinned: code scanning needs a file. */
  source: string;
  /** Files below it get relative addresses, which a host resolves against its checkout. */
  root: string;
}

const SCHEME = /^[a-z][a-z\d+.-]+:\/\//i;

/** GitHub refuses a whole log for one address of another scheme than `file`, so a URL becomes a path under its host. */
function uriOf(file: string, root: string): string {
  if (SCHEME.test(file))
    return file
      .replace(SCHEME, "")
      .split("/")
      .filter((segment) => segment !== "")
      .map((segment) => encodeURIComponent(unescape(segment)))
      .join("/");
  const path = isAbsolute(file) ? relative(root, file) : file;
  if (isAbsolute(file) && (path.startsWith("..") || isAbsolute(path))) return pathToFileURL(file).href;
  const segments = path.split(sep).filter((segment) => segment !== "" && segment !== ".");
  return segments.map(encodeURIComponent).join("/") || ".";
}

/** Brackets would make a link, and braces a placeholder. */
function messageOf(text: string): JsonObject {
  return { text: text.replace(/[\\[\]]/g, "\\$&").replace(/[{}]/g, "$&$&") };
}

function resultOf(finding: Finding, { source, root }: SarifContext): JsonObject {
  const { rule, severity, object, path, message, origin, waived, waiverReason } = finding;
  const subject = [fullNameOf(object), path].filter(Boolean).join(", ");
  const file = shownLocation(origin?.file ?? source);
  const heading = `${waived ? `Waived ${waived}: ` : ""}${subject}: ${message}`;
  const physicalLocation = {
    artifactLocation: { uri: uriOf(file, root) },
    region: { startLine: origin?.line ?? 1 },
  };
  return {
    ruleId: rule,
    // GitHub ignores suppressions.
    level: waived ? "note" : LEVELS[severity],
    message: messageOf([heading, ...adviceOf(finding), ...(SCHEME.test(file) ? [`In ${file}`] : [])].join("\n")),
    locations: [{ physicalLocation, logicalLocations: [{ kind: "resource", fullyQualifiedName: subject }] }],
    ...(waived && { suppressions: [{ kind: "external", ...(waiverReason && { justification: waiverReason }) }] }),
  };
}

/** A SARIF 2.1.0 log. What was not checked stands among its notifications. */
export function checkSarif({ verdict, findings, notChecked }: CheckResult, context: SarifContext): JsonObject {
  const rules = context.rules.map(({ name, summary }) => ({ id: name, shortDescription: { text: summary } }));
  const toolExecutionNotifications = notChecked.map(({ what, why }) => ({
    level: "note",
    message: messageOf(`Not checked: ${what}: ${why}`),
  }));
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "pawl", version: context.version, rules } },
        invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
        results: findings.map((finding) => resultOf(finding, context)),
        properties: { verdict },
      },
    ],
  };
}
