import { CRD, isBuiltIn, isKind } from "../../k8s/kinds.js";
import { keyOf, nameOf } from "../../k8s/object.js";
import { withoutCredentialsOf } from "../../k8s/secrets.js";
import { resolveValidationPath } from "../../k8s/server-path.js";
import { counted, groupBy, listed, shortened } from "../../primitives/index.js";
import { type DryRun, type Facts, isOffline, type Refusal } from "../../release/facts.js";
import type { Finding, NotChecked } from "../../release/finding.js";
import { belongsTo } from "../../release/ownership/labels.js";
import type { Manifest } from "../../release/release.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";

const MAX_MESSAGE_LENGTH = 500;
/** The authorizer's words, as against those of admission, which also answers 403. */
const ABOUT_THE_CALLER =
  /User ".*" cannot \w+ resource|attempting to grant RBAC permissions|to use the aggregationRule/;
/** The rules whose errors foretell a refusal. Another rule's error on the same object explains none. */
const FORETELLING = new Set([
  "api-missing",
  "api-removed",
  "crd-invalid",
  "immutable-field",
  "installer-forbidden",
  "installer-refuses",
  "invalid-field",
  "resource-invalid",
  "stored-version-dropped",
]);

type Refused = DryRun & { outcome: "refused" };

function findingsFor(manifest: Manifest, { message, causes }: Refusal): Found[] {
  const absentNamespace = /^namespaces "(.*)" not found$/.exec(message)?.[1];
  const remedy = absentNamespace
    ? `Create the Namespace ${absentNamespace}, or add it to the release.`
    : "Correct the manifest, or remove what makes the server refuse it.";
  const complaints = causes.some(({ field }) => field !== "") ? causes : [{ field: "", message }];
  return complaints.map((complaint) => ({
    severity: "error",
    ...placeOf(manifest, resolveValidationPath(manifest.object, complaint.field)),
    ...(complaint.field ? { path: complaint.field } : {}),
    message: `the server refuses it: ${shortened(withoutCredentialsOf(manifest.object, complaint.message), MAX_MESSAGE_LENGTH)}`,
    remedy,
  }));
}

/** A repair deletes an object or migrates a CRD's, so what follows it must be sure to be taken. */
function refusalAfterRepair({ object }: Manifest, { refusal, asNew }: Refused, known: Finding[]): Refusal | undefined {
  if (!known.every(({ repairCost }) => repairCost)) return undefined;
  if (!isKind(object, CRD)) return typeof asNew === "object" ? asNew : undefined;
  const causes = refusal.causes.filter(({ field }) => !field.startsWith("status.storedVersions"));
  return causes.length > 0 ? { ...refusal, causes } : undefined;
}

/** A dry run merges with the fields that another installer set, which that installer's own upgrade would remove. */
function isOverLeftovers({ object }: Manifest, { asNew }: Refused, facts: Facts): boolean {
  const live = facts.live.get(keyOf(object));
  return asNew === "accepted" && isBuiltIn(object) && live !== undefined && !belongsTo(live, facts.id);
}

function unexplained(manifest: Manifest, dryRun: Refused, { facts, options }: Upgrade): Found[] {
  const findings = findingsFor(manifest, dryRun.refusal);
  if (options.installs || options.adopt || facts.method || !isOverLeftovers(manifest, dryRun, facts)) return findings;
  const remedy =
    "The manifest alone is valid, and fails only merged with the live object. " +
    "The installer that set the old fields may remove them itself; any other must have them removed first.";
  return findings.map((finding) => ({ ...finding, severity: "warning", remedy }));
}

/** Whoever checks need not be who installs. */
function whyUnchecked(dryRun: DryRun | undefined, { options }: Upgrade): string | undefined {
  if (dryRun?.outcome === "deferred") return dryRun.why;
  const refusal = dryRun?.outcome === "refused" ? dryRun.refusal : undefined;
  const isForbidden = refusal?.status === 403 && ABOUT_THE_CALLER.test(refusal.message);
  return isForbidden && !options.installs ? "a dry run needs the right to write, which you lack" : undefined;
}

function* gapsIn(upgrade: Upgrade): Iterable<NotChecked> {
  const { release, facts } = upgrade;
  if (isOffline(facts) && release.manifests.some(({ object }) => !facts.upToDate.has(keyOf(object)))) {
    yield { what: "the server's own validation and admission", why: "there is no cluster to ask" };
  }
  for (const [why, group] of groupBy(release.manifests, (each) => whyUnchecked(facts.dryRuns.get(each), upgrade))) {
    if (why === undefined) continue;
    const count = group.length > 3 ? `${counted(group.length, "object")}: ` : "";
    yield { what: `the server's dry run of ${count}${listed(group.map(({ object }) => nameOf(object)))}`, why };
  }
}

export const serverRefused: Rule = {
  name: "server-refused",
  summary: "An object that the server refuses in a dry run, for a reason that no other rule names",
  *check(upgrade, earlier) {
    const errors = groupBy(
      earlier.filter(({ severity, rule }) => severity === "error" && FORETELLING.has(rule)),
      ({ object }) => keyOf(object),
    );
    for (const manifest of upgrade.release.manifests) {
      const dryRun = upgrade.facts.dryRuns.get(manifest);
      if (dryRun?.outcome !== "refused" || whyUnchecked(dryRun, upgrade)) continue;
      const known = errors.get(keyOf(manifest.object));
      const remaining = known && refusalAfterRepair(manifest, dryRun, known);
      if (!known) yield* unexplained(manifest, dryRun, upgrade);
      else if (remaining) yield* findingsFor(manifest, remaining);
    }
    yield* gapsIn(upgrade);
  },
};
