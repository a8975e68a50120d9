import { CLUSTER_ROLE, isKind, ROLE, ROLE_BINDING } from "../../core/k8s/kinds.js";
import type { TypeRef } from "../../core/k8s/object.js";
import { FULL_AUTHORITY, isBinding, isRole } from "../../core/k8s/rbac.js";
import type { Origin } from "../../core/primitives/index.js";
import type { Delegated, Delegation, Guard } from "../../core/release/need.js";
import type { Budget } from "./budget.js";
import { holeIn, knownText, SETTING } from "./partial-value.js";
import { fieldsIn, hasUnknownLine, itemsIn, type Part, parsed } from "./parts.js";
import { strongest, type Uncertainty } from "./uncertainty.js";

/** A permission is held in memory until the check ends, so it costs more than a step of reading. */
const STEPS_A_PERMISSION = 50;
const IF_BOUND: Uncertainty = { kind: "setting", text: "if that is the role which it binds" };

/** An object that the operator writes. Its name and namespace may have holes. */
export interface Written {
  type: TypeRef;
  name?: string;
  namespace?: string;
  body?: Part;
  /** The authorizer sees the name of an object that is patched or applied, and not of one that is posted. */
  isPatched?: boolean;
  reason: string;
  origin: Origin;
  uncertainty?: Uncertainty;
}

interface Text {
  text: string;
  uncertainty?: Uncertainty;
}

type Given = Omit<Delegated, "guard"> & { uncertainty?: Uncertainty };

interface Rules {
  given: Given[];
  isPartial: boolean;
}

function textOf(part: Part): Text {
  const { value, uncertainty } = parsed(part);
  return { text: typeof value === "string" ? value : SETTING, uncertainty };
}

function readRule(rule: Part, budget: Budget): Rules {
  const textsAt = (key: string): Text[] => fieldsIn(rule, key).flatMap(itemsIn).map(textOf);
  const lists = ["verbs", "apiGroups", "resources", "nonResourceURLs"].map(textsAt);
  const [verbs = [], groups = [], resources = [], urls = []] = lists.map((list) =>
    list.filter(({ text }) => !holeIn(text)),
  );
  const listed = textsAt("resourceNames");
  const isLimited = listed.some(({ uncertainty }) => !uncertainty?.avoided || rule.uncertainty?.avoided);
  const names: Partial<Text>[] = isLimited ? listed : [hasUnknownLine(rule) ? { text: SETTING } : {}];
  budget.spend(verbs.length * (groups.length * resources.length * names.length + urls.length) * STEPS_A_PERMISSION);
  const onResources = groups.flatMap((group) =>
    resources.flatMap((resource) =>
      names.map(({ text, uncertainty }) => ({
        target: { group: group.text, resource: resource.text, ...(knownText(text) && { name: text }) },
        anyName: holeIn(text) !== undefined,
        uncertainty: strongest(group.uncertainty, resource.uncertainty, uncertainty),
      })),
    ),
  );
  const onUrls = urls.map(({ text, uncertainty }) => ({ target: { url: text }, anyName: false, uncertainty }));
  const given = [...onResources, ...onUrls].flatMap(({ target, anyName, uncertainty }) =>
    verbs.map((verb) => ({
      permission: { verb: verb.text, ...target },
      anyName,
      uncertainty: strongest(uncertainty, verb.uncertainty),
    })),
  );
  const hasHoles =
    given.length === 0 || lists.flat().some(({ text, uncertainty }) => holeIn(text) && !uncertainty?.avoided);
  return { given, isPartial: hasHoles && !rule.uncertainty?.avoided };
}

function readRole(body: Part, budget: Budget): Rules {
  const [fields, aggregations] = [fieldsIn(body, "rules"), fieldsIn(body, "aggregationRule")];
  const rules = fields.flatMap(itemsIn).map((rule) => readRule(rule, budget));
  // Whoever writes an aggregation rule can gather any role with it.
  const everything = aggregations.flatMap(({ uncertainty }) =>
    FULL_AUTHORITY.map((permission) => ({ permission, uncertainty })),
  );
  return {
    given: [...rules.flatMap(({ given }) => given), ...everything],
    isPartial: fields.length + aggregations.length === 0 || rules.some(({ isPartial }) => isPartial),
  };
}

function roleRefsIn(body: Part): { kind: string; name: string; uncertainty?: Uncertainty }[] {
  const refs = fieldsIn(body, "roleRef").flatMap((ref) =>
    fieldsIn(ref, "kind")
      .map(textOf)
      .flatMap((kind) =>
        fieldsIn(ref, "name")
          .map(textOf)
          .map((name) => ({
            kind: kind.text,
            name: name.text,
            uncertainty: strongest(kind.uncertainty, name.uncertainty),
          })),
      ),
  );
  return refs.length > 0 ? refs : [{ kind: SETTING, name: SETTING }];
}

function guardOf(uncertainty: Uncertainty | undefined): { guard?: Guard } {
  return uncertainty ? { guard: uncertainty } : {};
}

function delegationOf(written: Written, role: Delegation["role"], { given, isPartial }: Rules): Delegation {
  const { type, reason, origin } = written;
  return {
    type,
    namespace: isKind(type, ROLE, ROLE_BINDING) ? knownText(written.namespace) : undefined,
    role,
    permissions: given.map(({ uncertainty, ...rest }) => ({
      ...rest,
      ...guardOf(strongest(written.uncertainty, uncertainty)),
    })),
    isPartial,
    ...guardOf(written.uncertainty),
    reason,
    origin,
  };
}

/** Gathers the roles and bindings that an operator writes. */
export class Delegations {
  readonly #roles: (Written & Rules)[] = [];
  readonly #bindings: (Written & { role: { kind: string; name: string } })[] = [];

  /** Any other kind of object is passed over. */
  add(written: Written, budget: Budget): void {
    const { type, body = { value: {} } } = written;
    if (isRole(type)) this.#roles.push({ ...written, ...readRole(body, budget) });
    for (const { uncertainty, ...role } of isBinding(type) ? roleRefsIn(body) : []) {
      // Each binding is compared with every role.
      budget.spend(this.#roles.reduce((sum, { given }) => sum + 1 + given.length, STEPS_A_PERMISSION));
      if (role.kind === ROLE.kind && !isKind(type, ROLE_BINDING)) continue;
      this.#bindings.push({ ...written, role, uncertainty: strongest(written.uncertainty, uncertainty) });
    }
  }

  /** Roles first. */
  result(): Delegation[] {
    const roles = this.#roles.map((role) => {
      const name = role.isPatched ? knownText(role.name) : undefined;
      return delegationOf(role, { kind: role.type.kind, name, anyName: role.isPatched && !name }, role);
    });
    const bindings = this.#bindings.map((binding) => {
      const name = knownText(binding.role.name);
      const role = { kind: binding.role.kind === ROLE.kind ? ROLE.kind : CLUSTER_ROLE.kind, name, anyName: !name };
      const own = this.#rulesBoundBy(binding, binding.role);
      const isForeign = !own && name !== undefined && !holeIn(binding.role.kind);
      return { ...delegationOf(binding, role, own ?? { given: [], isPartial: !isForeign }), isForeign };
    });
    return [...new Map([...roles, ...bindings].map((each) => [JSON.stringify(each), each])).values()];
  }

  /** Holes are taken to be filled alike wherever the same name is written. */
  #rulesBoundBy(binding: Written, { kind, name }: { kind: string; name: string }): Rules | undefined {
    const isElsewhere = ({ namespace }: Written): boolean =>
      kind === ROLE.kind && knownText(namespace) !== knownText(binding.namespace);
    const named = this.#roles.filter((role) => role.type.kind === kind && role.name === name && !isElsewhere(role));
    if (named.length === 0) return undefined;
    const likely = named.filter(({ uncertainty }) => !uncertainty?.avoided);
    const isAmbiguous = new Set(likely.map(({ given }) => JSON.stringify(given))).size > 1;
    const given = named.flatMap((role) =>
      role.given.map((each) => ({
        ...each,
        uncertainty: strongest(each.uncertainty, role.uncertainty, isAmbiguous ? IF_BOUND : undefined),
      })),
    );
    return { given, isPartial: named.some(({ isPartial }) => isPartial) };
  }
}
