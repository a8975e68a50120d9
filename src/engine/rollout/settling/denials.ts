import { type Denial, denialKey } from "../../../core/doctor/logs/denials.js";
import { SERVICE_ACCOUNT } from "../../../core/k8s/kinds.js";
import { type KubeObject, nameOf, refOf } from "../../../core/k8s/object.js";
import { identityOf, type ServiceAccountRef } from "../../../core/k8s/rbac.js";
import { serviceAccountNameOf } from "../../../core/k8s/workload.js";
import { groupBy } from "../../../core/primitives/index.js";
import type { Finding } from "../../../core/release/finding.js";
import { describeGrants, rulesYaml, scopeText } from "../../../core/release/permission-text.js";
import { accountMay } from "../../../io/kube/access-review.js";
import { type Run, StepFailure } from "../run.js";

const RULE = "permission-missing";

/** A log may quote another user's refusal, or one that a later grant has ended. */
async function confirmedAmong(
  run: Run,
  workload: KubeObject,
  account: ServiceAccountRef,
  denials: readonly Denial[],
): Promise<Denial[]> {
  const { user } = identityOf(account);
  const confirmed: Denial[] = [];
  for (const denial of denials) {
    if (denial.user !== user || run.plan.baseline?.denials.includes(denialKey(denial))) continue;
    const { permission, objectName: name, namespace } = denial;
    const named = "url" in permission || permission.verb === "create" ? permission : { ...permission, name };
    const isAllowed = await accountMay(run, account, { permission: named, namespace });
    if (isAllowed === false) confirmed.push(denial);
    else if (isAllowed === undefined) {
      run.cannotVerify(
        refOf(workload),
        `its log says that it may not ${describeGrants([denial])}, and you may not ask the server whether that is so`,
        "permissions",
      );
    }
  }
  return confirmed;
}

function findingFor(workload: KubeObject, account: ServiceAccountRef, denials: readonly Denial[]): Finding {
  const rules = [...groupBy(denials, ({ namespace }) => namespace)].map(
    ([namespace, inScope]) => `Add to a role of ${account.name} ${scopeText(namespace)}:\n${rulesYaml(inScope)}`,
  );
  return {
    rule: RULE,
    severity: "error",
    object: { ...SERVICE_ACCOUNT, ...account },
    message: `${nameOf(workload)} is ready but cannot work: it was refused ${describeGrants(denials)}, and the server confirms that`,
    remedy: `${rules.join("\n")}\nThe operator stops at its first refusal, so it may need more verbs; --reference or --pull-images finds them all.`,
  };
}

/**
 * Fails an upgrade whose new version is refused something that the old one was not. A first install has no old version
 * to compare with, and operators do probe for what they can do without, so there it only warns.
 */
export async function evaluateDenials(
  run: Run,
  workload: KubeObject,
  denials: readonly Denial[],
  reported: Set<string>,
): Promise<void> {
  const account = { namespace: workload.metadata.namespace ?? "", name: serviceAccountNameOf(workload) };
  const confirmed = await confirmedAmong(
    run,
    workload,
    account,
    denials.filter((denial) => !reported.has(denialKey(denial))),
  );
  if (confirmed.length === 0) return;
  for (const denial of confirmed) reported.add(denialKey(denial));
  const found = findingFor(workload, account, confirmed);
  const graded = run.plan.baseline ? found : { ...found, severity: "warning" as const };
  const finding = run.report(graded);
  const reason = `it is ready, but its ServiceAccount ${account.name} may not ${describeGrants(confirmed)}`;
  if (finding.severity === "error") throw new StepFailure(reason, refOf(workload));
  run.cannotVerify(refOf(workload), reason, "permissions");
}
