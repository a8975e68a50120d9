import { DEPLOYMENT, isKind, STATEFUL_SET } from "../../k8s/kinds.js";
import { type KubeObject, keyOf } from "../../k8s/object.js";
import { withValueAt } from "../../primitives/index.js";
import { objectAt, stringAt } from "../../primitives/json.js";
import { Commands } from "../../release/commands.js";
import { isOffline } from "../../release/facts.js";
import { strandedStrategy } from "../../release/ownership/managed-fields.js";
import type { Manifest } from "../../release/release.js";
import type { UpgradeMethod } from "../../release/upgrade-method.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";

const strategyFieldOf = (workload: KubeObject): string =>
  isKind(workload, DEPLOYMENT) ? "strategy" : "updateStrategy";

/** Whether the server filled in `rollingUpdate` for this manifest. For a StatefulSet it does so only with the type. */
function gotDefaults(stored: KubeObject): boolean {
  const { type, rollingUpdate } = objectAt(stored, "spec", strategyFieldOf(stored)) ?? {};
  return rollingUpdate === undefined && (isKind(stored, DEPLOYMENT) ? type !== "Recreate" : type === undefined);
}

function keepsRollingUpdate(manifest: Manifest, live: KubeObject, { facts }: Upgrade): boolean {
  const { object } = manifest;
  const { serverSide, stored } = facts.method ?? {};
  const defaulted = isOffline(facts) ? withValueAt(live, ["spec", strategyFieldOf(object), "rollingUpdate"], {}) : live;
  // A patch of a Deployment's strategy drops the keys that it does not name.
  if (!strandedStrategy(object, defaulted) || (isKind(object, DEPLOYMENT) && !serverSide)) return false;
  if (serverSide && !isOffline(facts)) return facts.dryRuns.get(manifest)?.outcome === "refused";
  const old = stored?.get(keyOf(object));
  return old !== undefined && gotDefaults(old);
}

function* strategyRefusals(upgrade: Upgrade, { title }: UpgradeMethod): Iterable<Found> {
  for (const manifest of upgrade.release.manifests) {
    const { object } = manifest;
    const live = upgrade.facts.live.get(keyOf(object));
    if (!live || !isKind(object, DEPLOYMENT, STATEFUL_SET) || !keepsRollingUpdate(manifest, live, upgrade)) continue;
    const field = strategyFieldOf(object);
    const type = stringAt(object, "spec", field, "type");
    const patch = JSON.stringify({ spec: { [field]: { type, rollingUpdate: null } } });
    const { command } = new Commands(upgrade.facts.cluster?.access).on("patch", object, "--type=merge", "-p", patch);
    yield {
      severity: "error",
      ...placeOf(manifest, ["spec", field]),
      message: `becomes ${type}, but ${title} leaves the rollingUpdate that the server filled in, and the server refuses the two together`,
      remedy: `Change the strategy first:\n${command}`,
    };
  }
}

export const installerRefuses: Rule = {
  name: "installer-refuses",
  summary: "An upgrade that pawl could apply, and that fails under the release's own installer",
  async *check(upgrade) {
    const { method, live } = upgrade.facts;
    if (!method) return;
    yield* (await method.refusals?.(upgrade.release, live)) ?? [];
    yield* strategyRefusals(upgrade, method);
  },
};
