import { isKind, NAMESPACE } from "../../k8s/kinds.js";
import { nameOf } from "../../k8s/object.js";
import type { Grant } from "../../k8s/rbac.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { NotChecked } from "../../release/finding.js";
import { describeGrants, ruleYaml, scopeText, verbsOf } from "../../release/permission-text.js";
import type { Plan, Step } from "../../release/step.js";
import { NO_CLUSTER } from "../neighbours.js";
import { Caller } from "../permissions/caller.js";
import { escalationIn } from "../permissions/escalation.js";
import { type Act, actsOf, bookkeepingOf, WRITE_VERBS } from "../permissions/installer-acts.js";
import { actsOfSteps } from "../permissions/step-acts.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";

const WHAT = "whether the installer may make these changes";

interface ReviewedAct extends Act {
  denied: Grant[];
}

async function evaluated(act: Act, caller: Caller): Promise<ReviewedAct> {
  const answers = await Promise.all(act.grants.map((grant) => caller.may(grant)));
  return { ...act, denied: act.grants.filter((_, index) => !answers[index]) };
}

function unnamed({ permission, namespace }: Grant): Grant {
  return { permission: "url" in permission ? permission : { ...permission, name: undefined }, namespace };
}

async function* findingsFor(
  { object, manifest, purpose, denied, old }: ReviewedAct,
  caller: Caller,
  upgrade: Upgrade,
): AsyncIterable<Found | NotChecked> {
  const place = manifest ? placeOf(manifest) : { object };
  const [first] = denied.map(unnamed);
  if (first) {
    const namespace = isKind(object, NAMESPACE) ? undefined : first.namespace;
    const scope = scopeText(namespace);
    yield {
      severity: "error",
      ...place,
      message: `you may not ${describeGrants(denied.map((grant) => ({ ...unnamed(grant), namespace })))}, which is needed to ${purpose}`,
      remedy: `Act as someone who may, or have this rule granted to you ${scope}:\n${ruleYaml(first.permission, verbsOf(denied))}`,
    };
    return;
  }
  const written = manifest?.object ?? old?.object;
  const escalation = written && (await escalationIn(written, caller, upgrade, old?.role));
  if (escalation instanceof ReadError) {
    // An accepted dry run has passed the server's own escalation check.
    const isProven = manifest && upgrade.facts.dryRuns.get(manifest)?.outcome === "accepted";
    if (!isProven) yield { what: `whether you hold all that ${nameOf(object)} grants`, why: escalation.why };
  } else if (escalation) {
    const { permission, namespace } = escalation.exemption;
    yield {
      severity: "error",
      ...place,
      message: `RBAC lets you grant only what you hold, and you do not hold ${describeGrants(escalation.unheld)}${old ? `, which is needed to ${purpose}` : ""}`,
      remedy: `Act as someone who holds these, or have this rule granted to you ${scopeText(namespace)}:\n${ruleYaml(permission, [permission.verb])}`,
    };
  }
}

/** `check` is often run with an account that only reads, and that says nothing about whoever will install. */
function onlyReads(acts: readonly ReviewedAct[], { facts }: Upgrade): boolean {
  const mayWrite = ({ grants, denied }: ReviewedAct): boolean =>
    grants.some((grant) => WRITE_VERBS.includes(grant.permission.verb) && !denied.includes(grant));
  return (
    !acts.some(mayWrite) &&
    !acts.some(({ manifest }) => manifest && facts.dryRuns.get(manifest)?.outcome === "accepted")
  );
}

/** The rule's second half, for what a plan does beyond applying and pruning: a repair's steps, say, or an adoption's. */
export async function* forbiddenSteps(
  plan: Plan,
  steps: readonly Step[],
  upgrade: Upgrade,
): AsyncIterable<Found | NotChecked> {
  const { cluster } = upgrade.facts;
  if (!cluster || steps.every(({ action }) => ["unchanged", "checkpoint", "verify"].includes(action))) return;
  const caller = new Caller(cluster);
  if (await caller.isClusterAdmin()) return;
  const acts = await actsOfSteps(plan, steps, upgrade);
  for (const act of await Promise.all(acts.map((each) => evaluated(each, caller))))
    yield* findingsFor(act, caller, upgrade);
  if (caller.unanswered) yield { what: WHAT, why: caller.unanswered };
}

export const installerForbidden: Rule = {
  name: "installer-forbidden",
  summary: "A step that the caller may not do, RBAC's escalation rule included",
  async *check(upgrade) {
    const { facts, options } = upgrade;
    const own = actsOf(upgrade);
    if (own.length === 0) return;
    if (!facts.cluster) {
      yield { what: WHAT, why: NO_CLUSTER };
      return;
    }
    const caller = new Caller(facts.cluster);
    if (await caller.isClusterAdmin()) return;
    const acts = await Promise.all(
      [...own, ...(options.installs ? bookkeepingOf(upgrade) : [])].map((act) => evaluated(act, caller)),
    );
    if (!options.installs && onlyReads(acts, upgrade)) {
      yield { what: WHAT, why: "you may make none of them; pass --as to check for whoever installs" };
      return;
    }
    for (const act of acts) yield* findingsFor(act, caller, upgrade);
    if (caller.unanswered) yield { what: WHAT, why: caller.unanswered };
  },
};
