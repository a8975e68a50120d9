import { ClusterAccessError, InputError, type PawlError } from "../../../core/primitives/errors.js";
import { complaintIn } from "../programs/complaint.js";
import { badAssignment } from "./assignments.js";
import { type Chart, fileNameIn } from "./chart.js";
import { type Values, withValuesHidden } from "./values.js";

const TEMPLATE_PLACE = /[\w.-]+\/((?:charts\/[\w.-]+\/)*templates\/[^\s:)"]+)(?::(\d+))?/;

/** What helm's standard error means to the user. */
export function helmFailure(errors: string, chart: Chart, values: Values): PawlError {
  if (errors.includes("failed parsing --set")) return badAssignment();
  const complaint = complaintIn(withValuesHidden(errors, values));
  if (/kubernetes cluster unreachable/i.test(errors)) return new ClusterAccessError(`helm failed: ${complaint}`);
  const [, path, line = "1"] = TEMPLATE_PLACE.exec(errors.slice(Math.max(0, errors.search(/^Error: /m)))) ?? [];
  if (path === undefined) return new InputError(`helm cannot render ${chart.name}: ${complaint}`);
  const hint = errors.includes("YAML parse error") ? " (helm counts the lines of the rendered text)" : "";
  const origin = { file: fileNameIn(chart, path), line: Number(line) };
  return new InputError(`helm cannot render this template: ${complaint}${hint}`, origin);
}
