import type { apply } from "../../engine/operations/apply.js";
import type { RehearsalReport } from "../../engine/operations/rehearse/rehearse.js";
import { rehearseAndApply } from "../../engine/operations/rehearse/rehearse.js";
import { rehearsalText } from "../report/check-text.js";
import { notCheckedText } from "../report/findings-text.js";
import { paragraphs } from "../report/progress-text.js";
import { painterFor } from "../report/terminal-text.js";
import { type OutputFlags, verbosityOf } from "./flags.js";
import { print, say } from "./streams.js";

/** An `apply` that rehearses first, and prints what that showed. With JSON, standard output is for the events alone. */
export function rehearsedApply(flags: OutputFlags): typeof apply {
  const onRehearsed = (report: RehearsalReport): void => {
    const isJson = flags.output === "json";
    const paint = isJson ? (_: unknown, text: string): string => text : painterFor(process.stdout);
    const text = paragraphs(rehearsalText(report, verbosityOf(flags)), notCheckedText(report.notChecked, paint));
    if (!flags.quiet) (isJson ? say : print)(`${text}\n`);
  };
  return (cluster, id, source, options) => rehearseAndApply(cluster, id, source, { ...options, onRehearsed });
}
