import { withoutValueAt, withValueAt } from "../primitives/index.js";
import { type FieldPath, listAt } from "../primitives/json.js";
import type { KubeObject } from "./object.js";
import { itemsPicked, resolveServerPath } from "./server-path.js";

/** A field that server-side apply cannot read. It answers these with a 500. */
export type MalformedField = { path: FieldPath } & (
  | { problem: "unknown" }
  | { problem: "duplicate"; key: string }
  | { problem: "mistyped"; detail: string }
);

const UNREADABLE = /^failed to create typed patch object \(.*?\): (?:errors:\n)?/;

/** Undefined if the message is about something else. The server names only the first unknown field of each map. */
export function malformedFields(object: KubeObject, message: string): MalformedField[] | undefined {
  if (!UNREADABLE.test(message)) return undefined;
  return message
    .replace(UNREADABLE, "")
    .split("\n")
    .map((line): MalformedField => {
      const [, place = "", complaint = line] =
        /^\s*(\..*?): (field not declared|duplicate entries for key .*|expected .*|element \d+.*)/.exec(line) ?? [];
      const path = resolveServerPath(object, place) ?? [];
      const key = /^duplicate entries for key \[(.*)\]$/.exec(complaint)?.[1];
      if (path.length > 0 && complaint === "field not declared") return { path, problem: "unknown" };
      if (path.length > 0 && key !== undefined) return { path, problem: "duplicate", key };
      // What follows "got" is a Go dump of the value, which may be a Secret's.
      return { path, problem: "mistyped", detail: complaint.trim().replace(/, got .*/, "") };
    });
}

/** Drops unknown fields, and all but the last of a list's duplicates, which is the one that takes effect. */
export function withoutMalformedFields(object: KubeObject, fields: readonly MalformedField[]): KubeObject {
  // Deepest first, since removing a list's item moves the items after it.
  return [...fields]
    .sort((a, b) => b.path.length - a.path.length)
    .reduce((fixed, field) => {
      if (field.problem === "unknown") return withoutValueAt(fixed, field.path);
      if (field.problem === "mistyped") return fixed;
      const list = listAt(fixed, ...field.path);
      const shadowed = new Set(itemsPicked(list, field.key).slice(0, -1));
      return withValueAt(
        fixed,
        field.path,
        list.filter((_, index) => !shadowed.has(index)),
      );
    }, object);
}
