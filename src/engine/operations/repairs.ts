import { type Waiver, withWaivers } from "../../core/checks/waivers.js";
import { type CrdShape, crdShape, storageVersionOf } from "../../core/k8s/crd.js";
import { CRD, isKind, POD, REPLICA_SET } from "../../core/k8s/kinds.js";
import { groupKindOf, type KubeObject, keyOf, type ObjectKey, type Ref, refOf } from "../../core/k8s/object.js";
import { secretScrubber } from "../../core/k8s/secrets.js";
import type { Migration, Repairs } from "../../core/plan/input.js";
import { pauseFor, stopsByScaling } from "../../core/plan/migration.js";
import { advice, CONVERT, counted, InputError, listed, shortened } from "../../core/primitives/index.js";
import type { Facts } from "../../core/release/facts.js";
import { type CheckResult, type Finding, type NotChecked, remedyOf, verdictOf } from "../../core/release/finding.js";
import type { Edit, Mapping } from "../../core/release/mapping.js";
import { sharersOf } from "../../core/release/ownership/labels.js";
import type { Manifest, Release } from "../../core/release/release.js";
import type { Dependent } from "../../core/release/step.js";
import { type Reader, unlessForbidden } from "../../io/kube/reading.js";
import { Ownership } from "../rollout/cascade.js";
import type { Misfit } from "../rollout/migration/trial.js";
import type { Assessment } from "./assess.js";
import { webhooksInTheWay } from "./webhooks-in-the-way.js";

const ABOUT_EXISTING_OBJECTS = /^existing-object-/;

/** The old converter is used as far as it reaches, since only it knows what the fields mean. */
export function migrationOf(live: KubeObject, wanted: KubeObject, edits: Edit[]): Migration {
  const [before, after] = [crdShape(live), crdShape(wanted)];
  const migration = { crd: refOf(live), edits };
  if (!before.convertsByWebhook) return { ...migration, rewrittenTo: storageVersionOf(after) };
  const isIn = (shape: CrdShape, version: string): boolean => shape.versions.some(({ name }) => name === version);
  const candidates = [storageVersionOf(after), storageVersionOf(before), ...after.versions.map(({ name }) => name)];
  const common = candidates.find((name) => isIn(before, name) && isIn(after, name));
  const rewrittenTo = common === undefined || edits.length > 0 ? storageVersionOf(after) : undefined;
  const needsNewConverter = !rewrittenTo && after.convertsByWebhook && common !== storageVersionOf(after);
  return { ...migration, convertedTo: common ?? storageVersionOf(before), rewrittenTo, needsNewConverter };
}

function isAbout({ object }: Finding, crd: KubeObject): boolean {
  const { kind, group } = crdShape(crd);
  return keyOf(object) === keyOf(crd) || groupKindOf(object) === `${kind}.${group}`;
}

/** What a plan fixes: objects that it recreates, and CRDs whose objects it moves, or even rewrites itself. */
export interface Repaired {
  recreated: ReadonlySet<ObjectKey>;
  migrated: ReadonlySet<ObjectKey>;
  rewritten: ReadonlySet<ObjectKey>;
}

/** The findings, given what the plan fixes. Where pawl rewrites objects, its own trial checks them instead of the rules. */
export function withRepairs(
  result: CheckResult,
  facts: Facts,
  { recreated, migrated, rewritten }: Repaired,
): CheckResult {
  const crds = [...rewritten].flatMap((key) => facts.live.get(key) ?? []);
  const findings = result.findings.flatMap((finding): Finding[] => {
    const key = keyOf(finding.object);
    if (finding.repairCost && (recreated.has(key) || migrated.has(key)))
      return [{ ...finding, severity: "info", repaired: true }];
    if (!ABOUT_EXISTING_OBJECTS.test(finding.rule) || !crds.some((crd) => isAbout(finding, crd))) return [finding];
    // Pawl rewrites the object, but not the manifest that somebody keeps it in.
    return finding.rule === "existing-object-unserved" && !finding.waived ? [{ ...finding, severity: "warning" }] : [];
  });
  return { ...result, findings, verdict: verdictOf(findings) };
}

function misfitFinding({ object, path, kind, message }: Misfit, { origin }: Manifest): Finding {
  return {
    rule: kind === "lost" ? "existing-object-field-pruned" : "existing-object-invalid",
    severity: "error",
    object,
    ...(path ? { path } : {}),
    message,
    ...remedyOf(
      advice`Use ${CONVERT} with a step that ${kind === "lost" ? "moves or removes" : "sets"} this field, or edit the object.`,
    ),
    origin,
  };
}

/** Pawl stops only this release's operator. Another's would go on writing the old version, and erase the new fields. */
function sharerFindings(live: KubeObject, { origin }: Manifest): Finding[] {
  return sharersOf(live).map(({ name, namespace }) => ({
    rule: "owned-elsewhere",
    severity: "error",
    object: refOf(live),
    message: `its objects would be migrated under the pawl release ${name} in ${namespace}, which uses it too`,
    remedy: `Run "pawl uninstall ${name} -n ${namespace} --keep-data", repair, and then install that release's new version.`,
    origin,
  }));
}

async function tryMigration(
  reader: Reader,
  { convertedTo, rewrittenTo, edits }: Migration,
  live: KubeObject,
  wanted: Manifest,
): Promise<(Finding | NotChecked)[]> {
  if (!rewrittenTo) return [];
  const [{ tryOut }, { WholeObjects }] = await Promise.all([
    import("../rollout/migration/trial.js"),
    import("../rollout/migration/whole-objects.js"),
  ]);
  const { name } = live.metadata;
  const source = new WholeObjects(reader, live, convertedTo);
  const trial = await tryOut(source.all(), { crd: crdShape(wanted.object), version: rewrittenTo, edits });
  if (edits.length > 0 && trial.objects > 0 && trial.mapped === 0) {
    throw new InputError(
      advice`${CONVERT}: the steps for ${name} change none of its ${counted(trial.objects, "object")}; check their paths`,
    );
  }
  const findings = trial.misfits.map((misfit) => misfitFinding(misfit, wanted));
  const last = findings.at(-1);
  const unlisted = trial.failing - new Set(trial.misfits.map(({ object }) => keyOf(object))).size;
  if (last && unlisted > 0) last.message += `. ${counted(unlisted, "more object")} would not survive either`;
  return [
    ...findings,
    ...[...trial.unevaluated].map((rule) => ({
      what: `the rule "${shortened(rule, 80)}" of ${name}`,
      why: "only the server can evaluate it",
    })),
    ...source.hiddenVersions.map((version) => ({
      what: `fields that only ${version} of ${name} has`,
      why: "it is not served; they are tried during the repair, before any object is written",
    })),
  ];
}

function dependentOf(owner: KubeObject, child: KubeObject): Dependent {
  const reference = child.metadata.ownerReferences?.find(({ uid }) => uid === owner.metadata.uid);
  return { ...refOf(child), controller: reference?.controller, blockOwnerDeletion: reference?.blockOwnerDeletion };
}

/** The garbage collector would take these with their owner: a metrics Service, say, or a PVC. */
function dependentsOf(ownership: Ownership, removed: readonly KubeObject[]): Map<ObjectKey, Dependent[]> {
  const isMachinery = (child: KubeObject): boolean =>
    isKind(child, POD, REPLICA_SET) || ["ControllerRevision", "EndpointSlice"].includes(child.kind);
  return new Map(
    removed.map((live) => [
      keyOf(live),
      ownership
        .childrenOf(live)
        .filter((child) => !isMachinery(child))
        .map((child) => dependentOf(live, child)),
    ]),
  );
}

function refuseIdleMapping(mapping: Mapping | undefined, migrations: readonly Migration[], release: Release): void {
  for (const name of mapping?.keys() ?? []) {
    if (migrations.some(({ crd }) => crd.name === name)) continue;
    const isShipped = release.manifests.some(({ object }) => isKind(object, CRD) && object.metadata.name === name);
    throw new InputError(
      advice`${CONVERT}: the steps for ${name} fit no object, since ${isShipped ? "the upgrade drops none of its stored versions" : "the release has no such CRD"}`,
    );
  }
}

/** Turns the findings that pawl can fix into repairs, and tries each migration on every object. Writes nothing. */
export async function planRepairs(
  reader: Reader,
  { release, facts, result }: Assessment,
  { convert: mapping, waivers = [] }: { convert?: Mapping; waivers?: readonly Waiver[] },
): Promise<{ repairs: Repairs; result: CheckResult }> {
  const fixable = new Set(
    result.findings
      .filter(({ repairCost, severity }) => repairCost && severity === "error")
      .map(({ object }) => keyOf(object)),
  );
  const pairs = release.manifests.flatMap((wanted) => {
    const live = fixable.has(keyOf(wanted.object)) && facts.live.get(keyOf(wanted.object));
    return live ? [{ wanted, live }] : [];
  });
  const moves = pairs
    .filter(({ live }) => isKind(live, CRD))
    .map((pair) => ({
      ...pair,
      migration: migrationOf(pair.live, pair.wanted.object, mapping?.get(pair.live.metadata.name) ?? []),
    }));
  const migrations = moves.map(({ migration }) => migration);
  refuseIdleMapping(mapping, migrations, release);
  const recreated = pairs.map(({ live }) => live).filter((live) => !isKind(live, CRD));
  const recreate = new Set(recreated.map(keyOf));
  const fixed = withRepairs(result, facts, {
    recreated: recreate,
    migrated: new Set(migrations.map(({ crd }) => keyOf(crd))),
    rewritten: new Set(migrations.flatMap(({ crd, rewrittenTo }) => (rewrittenTo ? keyOf(crd) : []))),
  });
  const [findings, notChecked] = [[...fixed.findings], [...fixed.notChecked]];
  const scrub = secretScrubber([...facts.live.values()]);
  for (const { migration, live, wanted } of moves) {
    const found = (await tryMigration(reader, migration, live, wanted).catch(unlessForbidden)) ?? [
      { what: `whether the objects of ${live.metadata.name} survive the migration`, why: "you may not read them" },
    ];
    findings.unshift(...found.flatMap((item) => ("what" in item ? [] : { ...item, message: scrub(item.message) })));
    findings.unshift(...sharerFindings(live, wanted).map((finding) => withWaivers(finding, waivers)));
    notChecked.push(...found.filter((item) => "what" in item));
  }
  const { operators } = pauseFor(migrations, facts);
  const rewritten = moves.flatMap(({ migration, live }) => (migration.rewrittenTo ? crdShape(live) : []));
  findings.unshift(
    ...(await webhooksInTheWay(reader, rewritten, operators, facts)).map((finding) => withWaivers(finding, waivers)),
  );
  const removed = [...recreated, ...operators.filter((live) => !stopsByScaling(live))];
  const ownership = await Ownership.around(reader, removed);
  if (ownership.gaps.length > 0)
    notChecked.push({
      what: `whether a replaced object owns any ${listed(ownership.gaps)}`,
      why: "they cannot be listed",
    });
  const repairs = { recreate, migrations, dependents: dependentsOf(ownership, removed) };
  return { repairs, result: { verdict: verdictOf(findings), findings, notChecked } };
}

/** The CRDs whose objects a waived finding puts at risk. */
export function crdsAtRisk({ findings }: CheckResult, facts: Facts): Ref[] {
  const waived = findings.filter(({ rule, waived: was }) => was && ABOUT_EXISTING_OBJECTS.test(rule));
  return [...facts.live.values()]
    .filter((live) => isKind(live, CRD) && waived.some((finding) => isAbout(finding, live)))
    .map(refOf);
}
