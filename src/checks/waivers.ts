import { InputError } from "../model/errors.js";
import type { Finding } from "../model/finding.js";
import type { Ref } from "../model/object.js";

export interface Waiver {
  rule: string;
  /** `NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`. Absent, it covers every object. */
  object?: string;
}

/** Reads `RULE[:OBJECT]`. A mistyped rule would waive nothing and go unnoticed, so it is refused. */
export function parseWaiver(text: string, rules: readonly string[]): Waiver {
  const [rule = "", ...rest] = text.split(":");
  if (!rules.includes(rule))
    throw new InputError(`--allow ${text}: there is no rule "${rule}". The rules are ${rules.join(", ")}`);
  const object = rest.join(":");
  if (rest.length > 0 && object === "")
    throw new InputError(`--allow ${text}: name an object after the colon, such as deployment/web`);
  return rest.length > 0 ? { rule, object } : { rule };
}

function names(pattern: string, { kind, namespace, name }: Ref): boolean {
  const [first = "", ...rest] = pattern.split("/");
  if (rest.length === 0) return first === name;
  const written = first.toLowerCase().split(".")[0];
  const isKind = written === kind.toLowerCase() || (written === "crd" && kind === "CustomResourceDefinition");
  return isKind && [name, `${namespace}/${name}`].includes(rest.join("/"));
}

export function withWaivers(finding: Finding, waivers: readonly Waiver[]): Finding {
  const covers = ({ rule, object }: Waiver): boolean =>
    rule === finding.rule && (object === undefined || names(object, finding.object));
  return finding.severity !== "info" && waivers.some(covers)
    ? { ...finding, severity: "info", waived: finding.severity }
    : finding;
}
