import type { Ref } from "../k8s/object.js";
import { InputError, type Origin } from "../primitives/index.js";
import type { Finding } from "../release/finding.js";

export interface Waiver {
  rule: string;
  /** `NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`. Absent, it covers every object. */
  object?: string;
  reason?: string;
}

/** A mistyped rule would waive nothing and go unnoticed, so it is refused. */
export function validWaiver(waiver: Waiver, rules: readonly string[], where: string | Origin): Waiver {
  const refuse = (message: string): InputError =>
    typeof where === "string" ? new InputError(`${where}: ${message}`) : new InputError(message, where);
  const { rule, object } = waiver;
  if (!rules.includes(rule)) throw refuse(`there is no rule "${rule}". The rules are ${rules.toSorted().join(", ")}`);
  if (object !== undefined && !/^[^/\s*]+(?:\/[^/*]+){0,2}$/.test(object)) {
    throw refuse("name the object as NAME, KIND/NAME or KIND/NAMESPACE/NAME, or leave it out to cover every object");
  }
  return waiver;
}

/** Reads `RULE[:OBJECT]`. */
export function parseWaiver(
  text: string,
  rules: readonly string[],
  where: string | Origin = `--allow ${text}`,
): Waiver {
  const [rule = "", ...rest] = text.split(":");
  return validWaiver(rest.length > 0 ? { rule, object: rest.join(":") } : { rule }, rules, where);
}

function names(pattern: string, { kind, namespace, name }: Ref): boolean {
  const [first = "", ...rest] = pattern.split("/");
  if (rest.length === 0) return first === name;
  const written = first.toLowerCase().split(".")[0];
  const isKind = written === kind.toLowerCase() || (written === "crd" && kind === "CustomResourceDefinition");
  return isKind && [name, `${namespace}/${name}`].includes(rest.join("/"));
}

export function withWaivers(finding: Finding, waivers: readonly Waiver[]): Finding {
  const waiver = waivers.find(
    ({ rule, object }) => rule === finding.rule && (object === undefined || names(object, finding.object)),
  );
  if (!waiver || finding.severity === "info") return finding;
  const { reason } = waiver;
  return { ...finding, severity: "info", waived: finding.severity, ...(reason && { waiverReason: reason }) };
}
