import { groupOf } from "../../../core/k8s/object.js";
import { isList, type JsonObject } from "../../../core/primitives/json.js";
import type { Context } from "../jinja/evaluate.js";
import { expand } from "../jinja/template.js";
import { equals, holeFor, isMap, SETTING, STATE } from "../partial-value.js";
import type { Reading } from "../reading.js";
import type { Uncertainty } from "../uncertainty.js";

/** Stands for an argument that is left out. */
export const OMIT = "\ue002";

/** Among the facts once one is set whose name is not known. From then on no variable is known to be undefined. */
export const UNKNOWN_NAME = "*";

/** A value that is filled in already. Any other is a template, filled in each time that it is used. */
export class Settled {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

export type Layer = Map<string, unknown>;

/** Ansible's precedence, the strongest first. */
export interface Variables {
  /** The custom resource's spec and the watch's `vars`. */
  extra: Layer;
  /** Loop items, and the parameters of roles and includes. */
  parameters: Layer;
  /** From `set_fact`, `register` and `include_vars`. */
  facts: Layer;
  /** The `vars` of plays, roles, blocks and tasks. */
  declared: Layer;
  /** `group_vars` and `host_vars`. */
  inventory: Layer;
  defaults: Layer;
}

export function layered(layer: Layer, values: unknown): Layer {
  const maps = [values].flat().filter(isMap);
  return maps.length === 0 ? layer : new Map([...layer, ...maps.flatMap((map) => Object.entries(map))]);
}

export function variableOf(name: string, variables: Variables, context: Context): unknown {
  const { extra, parameters, facts, declared, inventory, defaults } = variables;
  const layer = [extra, parameters, facts, declared, inventory, defaults].find((candidate) => candidate.has(name));
  if (name === "ansible_date_time") return STATE;
  if (!layer) return facts.has(UNKNOWN_NAME) || /^(?:ansible_\w+|vars|hostvars)$/.test(name) ? SETTING : undefined;
  const value = layer.get(name);
  return value instanceof Settled ? value.value : expand(value, { ...context, locals: undefined });
}

/** Lets `walk` set facts that hold for certain only inside it. */
export function withUncertainFacts(
  variables: Variables,
  uncertainty: Uncertainty | undefined,
  walk: (variables: Variables) => void,
): void {
  if (!uncertainty) return walk(variables);
  const facts = new Map(variables.facts);
  walk({ ...variables, facts });
  for (const [name, value] of uncertainty.avoided ? [] : facts) {
    const before = variables.facts.get(name);
    const same = before instanceof Settled && value instanceof Settled && equals(before.value, value.value) === true;
    if (before !== value && !same) variables.facts.set(name, new Settled(holeFor(uncertainty)));
  }
}

function snakeCased(value: unknown): unknown {
  if (isList(value)) return value.map(snakeCased);
  if (!isMap(value)) return value;
  const snake = (key: string): string =>
    key.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_").toLowerCase();
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [snake(key), snakeCased(item)]));
}

/** What the SDK hands to Ansible for the custom resource. */
export function initialVariables({ watch: { type, entry }, spec }: Reading, moreVars: unknown): Variables {
  const meta = { name: SETTING, namespace: SETTING };
  const whole = `_${groupOf(type.apiVersion).replace(/[.-]/g, "_")}_${type.kind.toLowerCase()}`;
  const given: JsonObject = {
    ansible_operator_meta: meta,
    meta,
    omit: OMIT,
    [whole]: { ...type, metadata: SETTING, spec, status: STATE },
    [`${whole}_spec`]: spec,
  };
  const extra = layered(new Map(), [
    entry.snakeCaseParameters === false ? spec : snakeCased(spec),
    given,
    entry.vars,
    moreVars,
  ]);
  return {
    extra,
    parameters: new Map(),
    facts: new Map(),
    declared: new Map(),
    inventory: new Map(),
    defaults: new Map(),
  };
}
