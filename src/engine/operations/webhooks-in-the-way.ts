import { vitalCallsOf } from "../../core/checks/webhooks/calls.js";
import type { CrdShape } from "../../core/k8s/crd.js";
import { MUTATING_WEBHOOK, SERVICE, VALIDATING_WEBHOOK } from "../../core/k8s/kinds.js";
import { selectorMatches } from "../../core/k8s/label-selector.js";
import { type KubeObject, keyOf, refOf } from "../../core/k8s/object.js";
import { type JsonObject, objectsAt, stringMapAt, stringsAt } from "../../core/primitives/json.js";
import type { Facts } from "../../core/release/facts.js";
import type { Finding } from "../../core/release/finding.js";
import type { Backend } from "../../core/release/step.js";
import { listAll, type Reader, unlessForbidden } from "../../io/kube/reading.js";

function coversUpdates(webhook: JsonObject | undefined, { group, plural }: CrdShape): boolean {
  return objectsAt(webhook, "rules").some((rule) => {
    const has = (field: string, ...values: string[]): boolean =>
      stringsAt(rule, field).some((value) => value === "*" || values.includes(value));
    return has("operations", "UPDATE") && has("apiGroups", group) && has("resources", plural, "*/*");
  });
}

/**
 * Webhooks that the release did not ship, and that would refuse every rewrite while these operators are stopped. Pawl
 * has no manifest to bring them back from, so it does not take them away as it does the release's own.
 */
export async function webhooksInTheWay(
  reader: Reader,
  crds: readonly CrdShape[],
  operators: readonly KubeObject[],
  { live }: Facts,
): Promise<Finding[]> {
  if (operators.length === 0) return [];
  const stops = ({ namespace, name }: Backend): boolean => {
    const service = live.get(keyOf({ ...SERVICE, namespace, name }));
    const selector = { matchLabels: stringMapAt(service, "spec", "selector") };
    const isBehind = (operator: KubeObject): boolean =>
      selectorMatches(selector, stringMapAt(operator, "spec", "template", "metadata", "labels"));
    return service !== undefined && operators.some(isBehind);
  };
  const lists = await Promise.all(
    [VALIDATING_WEBHOOK, MUTATING_WEBHOOK].map((type) => listAll(reader, type).catch(unlessForbidden)),
  );
  return lists
    .flatMap((list) => list ?? [])
    .filter((configuration) => !live.has(keyOf(configuration)))
    .filter((configuration) =>
      vitalCallsOf(configuration, undefined).some(
        ({ backend, webhook }) => stops(backend) && crds.some((crd) => coversUpdates(webhook, crd)),
      ),
    )
    .map((configuration) => ({
      rule: "webhook-unsafe",
      severity: "error",
      object: refOf(configuration),
      message: "calls the operator, which is stopped while its objects are rewritten, and so would refuse every write",
      remedy: "Set its failurePolicy to Ignore for the upgrade. If the operator makes it when it starts, delete it.",
    }));
}
