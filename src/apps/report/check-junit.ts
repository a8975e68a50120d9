import type { Origin } from "../../core/primitives/index.js";
import type { CheckResult, Severity } from "../../core/release/finding.js";
import { isFailure } from "../../core/release/finding.js";
import { checkText } from "./check-text.js";
import { escapeMarkup } from "./picture/shape.js";
import { unpainted } from "./terminal-text.js";
import { verdictCell } from "./verdict-cell.js";

/** One check, as one test. */
export interface JunitCase extends CheckResult {
  name: string;
  origin?: Origin;
}

function caseXml({ name, origin, ...result }: JunitCase, fails: boolean): string {
  const place = origin ? ` file="${escapeMarkup(origin.file)}" line="${origin.line}"` : "";
  const text = escapeMarkup(checkText(result, unpainted, "verbose"));
  const body = fails
    ? `<failure message="${escapeMarkup(verdictCell(result))}">${text}</failure>`
    : `<system-out>${text}</system-out>`;
  return `    <testcase classname="pawl" name="${escapeMarkup(name)}"${place}>${body}</testcase>`;
}

/** A JUnit report, in which a check fails if it would make the exit status 1. */
export function checkJunit(cases: readonly JunitCase[], failOn: Severity): string {
  const counts = `tests="${cases.length}" failures="${cases.filter(({ verdict }) => isFailure(verdict, failOn)).length}" errors="0"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="pawl" ${counts}>`,
    `  <testsuite name="pawl check" ${counts}>`,
    ...cases.map((each) => caseXml(each, isFailure(each.verdict, failOn))),
    "  </testsuite>",
    "</testsuites>",
  ].join("\n");
}
