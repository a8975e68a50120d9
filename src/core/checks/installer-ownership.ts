import { hookOf } from "../k8s/hooks.js";
import { type KubeObject, keyOf } from "../k8s/object.js";
import { formatPath, groupBy, listed } from "../primitives/index.js";
import { type Facts, isOffline } from "../release/facts.js";
import type { Manifest } from "../release/release.js";
import { type Found, placeOf, type Upgrade } from "./rule.js";

/** Whether the installer would refuse to take over the object. Hooks and `crds/` are not in its manifest. */
function importCommands({ object, beforeHooks }: Manifest, live: KubeObject, { method }: Facts): string[] {
  if (!method?.stored || beforeHooks || hookOf(object)) return [];
  // Helm tells objects apart by their API version too. Offline, one of the old manifest lacks the marks that it would have.
  const stored = method.stored.get(keyOf(object));
  const isKnown = stored !== undefined && (stored.apiVersion === object.apiVersion || !live.metadata.uid);
  return isKnown ? [] : (method.howToImport?.(live) ?? []);
}

function unimportable(manifest: Manifest, live: KubeObject, commands: readonly string[], { facts }: Upgrade): Found {
  const installer = facts.installers.of(live);
  const isAnothers =
    !isOffline(facts) &&
    installer.name !== undefined &&
    !(installer.name === facts.id.name && installer.namespace === facts.id.namespace);
  const title = facts.method?.title;
  return {
    severity: "error",
    ...placeOf(manifest),
    message: isAnothers
      ? `belongs to ${facts.installers.describe(installer)}, so ${title} refuses the upgrade`
      : `exists without the release's ownership marks, so ${title} refuses the upgrade`,
    remedy: isAnothers
      ? "Rename it or turn it off in the values, or remove it from its owner."
      : `If it is this release's, mark it first:\n${commands.join("\n")}`,
  };
}

/** Fields that others have set since, and that an installer which does not force its way cannot change. */
function* conflicting(manifest: Manifest, { method, dryRuns }: Facts): Iterable<Found> {
  if (!method?.serverSide || method.serverSide.forcesConflicts) return;
  for (const [manager, same] of groupBy(dryRuns.get(manifest)?.conflicts ?? [], (each) => each.manager)) {
    const fields = listed(same.map(({ path, field }) => (path ? formatPath(path) : field)));
    yield {
      severity: "error",
      ...placeOf(manifest, same[0].path),
      message: `"${manager}" has set ${fields} to another value, so ${method.title}'s server-side apply fails with a conflict`,
      remedy: "Pass --force-conflicts to helm upgrade to overwrite that, or give the chart the live value.",
    };
  }
}

/** What the release's own installer makes of who owns an object that exists. */
export function ownershipRefusals(manifest: Manifest, live: KubeObject, upgrade: Upgrade): Found[] {
  const commands = importCommands(manifest, live, upgrade.facts);
  return commands.length > 0
    ? [unimportable(manifest, live, commands, upgrade)]
    : [...conflicting(manifest, upgrade.facts)];
}
