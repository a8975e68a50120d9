import { HIDDEN } from "../../../core/k8s/secrets.js";
import { shortened } from "../../../core/primitives/index.js";

/** The ways in which Go's YAML and JSON libraries, Helm and kustomize quote their input, which may be a Secret. */
const EXCERPTS = [
  /(?<=anchor )'.*'/gs,
  /`[^`]*`/g,
  /(?:map\[|\[\]interface ?\{\}|\{[{"]).*/gs,
  /(?<=literal sources? ).*?(?=, expected key=value|$)/gs,
  /(?<=(?:patch|patch content)[:=] ?|patch from \[?)["[].*/gs,
  /(?<=invalid utf8 bytes).*/gs,
  // An inline patch that does not parse is tried as a file's name.
  /(?<=failure on )'[^']*\n.*/gs,
  /"(?:[^"\\\n]|\\[^n])*\\n(?:[^"\\]|\\.)*"/g,
];

/** A program's error on one line, without the warnings before it and without excerpts of its input. */
export function complaintIn(errors: string): string {
  const start = Math.max(0, errors.search(/^error: /im));
  const text = errors
    .slice(start)
    .replace(/^error: /i, "")
    .replace(/Use --debug flag.*/, "")
    .replace("map[string]interface {}(nil): ", "");
  const hidden = EXCERPTS.reduce((result, excerpt) => result.replace(excerpt, HIDDEN), text);
  return shortened(hidden.replace(/[\s\p{Cc}]+/gu, " ").trim(), 1000);
}
