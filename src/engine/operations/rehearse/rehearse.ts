import { randomUUID } from "node:crypto";
import { WAIVABLE_NAMES } from "../../../core/checks/rules.js";
import type { Waiver } from "../../../core/checks/waivers.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { keyOf, refOf, withMetadata } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { advice, allow, counted, InterruptedError, listed, timestampOf } from "../../../core/primitives/index.js";
import { fitForCopy } from "../../../core/rehearsal/copy.js";
import type { Judgement } from "../../../core/rehearsal/findings.js";
import { judge } from "../../../core/rehearsal/findings.js";
import { imagesOf, isPodOf } from "../../../core/rehearsal/workloads.js";
import type { Finding, NotChecked } from "../../../core/release/finding.js";
import { bySeverity, remedyOf } from "../../../core/release/finding.js";
import type { CheckReport, Rehearsal } from "../../../core/release/installation.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import { releaseRef } from "../../../core/release/release.js";
import type { Source } from "../../../inputs/sources/source.js";
import type { Runner } from "../../../io/containers/runner.js";
import { isRecentBubblewrap, requireLinux } from "../../../io/containers/runner.js";
import { Runtime, tryConfinement } from "../../../io/containers/runtime.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { connect } from "../../../io/kube/connect.js";
import { ImageCache } from "../../../io/oci/image-cache.js";
import { ensureBinaries } from "../../../io/sandbox/binaries.js";
import type { Sandbox } from "../../../io/sandbox/sandbox.js";
import { startSandbox } from "../../../io/sandbox/sandbox.js";
import type { ApplyOptions, ApplyResult } from "../apply.js";
import { apply } from "../apply.js";
import type { Checked, CommonOptions, OfflineCheckOptions } from "../check.js";
import { examineOffline } from "../check.js";
import { examineCluster } from "../check-cluster.js";
import type { ReleaseOptions } from "../prepare.js";
import { validateOptions } from "../prepare-apply.js";
import { withFindings } from "../values/choose-values.js";
import { copyOfDump } from "./dump-copy.js";
import { castChooser, provideImages } from "./images.js";
import type { Performance } from "./perform.js";
import { Performer } from "./perform.js";
import type { Copy } from "./read-copy.js";
import { readCopy } from "./read-copy.js";
import { Stage } from "./stage.js";
import { QUIET_MS } from "./trial.js";

export interface RehearseOptions extends CommonOptions, Pick<ReleaseOptions, "repair" | "convert" | "noHooks"> {
  /** How long each version may take to become quiet. Two minutes unless given, and more for many resources. */
  timeoutMs?: number;
  /** Receives each phase as it begins. */
  onNotice?: (notice: string) => void;
  /** Leaves the copy running, for the caller to stop. */
  keep?: (sandbox: Sandbox) => void;
}

export interface RehearsalReport extends CheckReport {
  rehearsal: Rehearsal;
}

type Judged = NonNullable<Checked["upgrade"]>;
type Outcome = Judgement & Pick<Rehearsal, "kubeconfig">;

const UNSEEN: NotChecked = {
  what: `work that starts after ${QUIET_MS / 1000} s of quiet, what the operator does inside its operands or outside the cluster, and whether it fits its memory limit`,
  why: "the copy runs briefly, with no limits and no network, and its operands are simulated",
};

async function findRunner({ signal, env, onNotice: log = (): void => {} }: RehearseOptions): Promise<Runner> {
  requireLinux();
  const { bwrap } = await ensureBinaries(["bwrap"], { signal, env, log, accepts: isRecentBubblewrap });
  const runner = { bwrap, ...(await ensureBinaries(["nsenter"], { signal, env, log })) };
  await tryConfinement(runner);
  return runner;
}

function minorOf(version: string | undefined): string | undefined {
  return /\d+\.\d+/.exec(version ?? "")?.[0];
}

/** The check has reported what the rules find. In the copy, only what a repair is to fix still stops the upgrade. */
function waiversForCopy({ findings }: CheckReport, { repair }: RehearseOptions): Waiver[] {
  const repaired = findings.filter(({ repairCost, severity }) => repair && repairCost && severity === "error");
  return WAIVABLE_NAMES.filter((name) => !repaired.some(({ rule }) => rule === name)).map((rule) => ({ rule }));
}

/** A source with only the objects that `keeps` picks. It stores no values, which may hold what the operator must not see. */
function narrowed(source: Source, keeps: (manifest: Manifest) => boolean): Source {
  return {
    kind: source.kind,
    digest: source.digest,
    async render(context) {
      const release = await source.render(context);
      return { ...release, values: undefined, manifests: release.manifests.filter(keeps) };
    },
  };
}

/** Samples are created later, once the old version has brought their CRDs. */
function startNotice(seeded: readonly KubeObject[], previous: Performance["previous"]): string {
  return `Starting a copy with ${counted(seeded.length + (previous?.samples.length ?? 0), "object")}.`;
}

async function perform(
  runner: Runner,
  { report, upgrade: { release, facts } }: { report: CheckReport; upgrade: Judged },
  { copy, ...sources }: Pick<Performance, "copy" | "source" | "previous">,
  options: RehearseOptions,
): Promise<Outcome> {
  const { signal, onNotice = (): void => {}, handover, repair, convert, noHooks, timeoutMs } = options;
  const { running } = copy.cast;
  const { objects: seeded, notChecked } = fitForCopy(copy.objects, running);
  const cache = new ImageCache(options.env);
  const [watching, minor] = [new AbortController(), minorOf(facts.kubeVersion)];
  let [sandbox, cluster, isKept] = [undefined as Sandbox | undefined, undefined as Cluster | undefined, false];
  try {
    const images = await provideImages(running, cache, options);
    onNotice(startNotice(seeded, sources.previous));
    const creationTimestamp = timestampOf(Date.now());
    const seeds = seeded.map((object) => ({
      object: object.metadata.uid ? object : withMetadata(object, { uid: randomUUID(), creationTimestamp }),
      plural: copy.pluralOf(object),
    }));
    const runtime = {
      runner,
      isWanted: (pod: KubeObject) => isPodOf(pod, running) && imagesOf(pod).every((image) => images.has(image)),
      imageOf: (name: string) => images.get(name),
    };
    sandbox = await startSandbox({
      audit: true,
      supervised: options.keep !== undefined,
      signal,
      log: onNotice,
      copy: { ...runtime, seeds, minor },
    });
    cluster = await connect({ kubeconfig: sandbox.kubeconfig, env: {} });
    const ended = AbortSignal.any([watching.signal, sandbox.lifetime, ...(signal ? [signal] : [])]);
    const stage = new Stage(cluster, sandbox.runtime as Runtime, sandbox.auditLog ?? "", ended);
    const inherited = sources.previous
      ? []
      : copy.installation.map(refOf).filter((ref) => facts.inventory.has(keyOf(ref)));
    const choices = {
      adopt: true,
      inherited,
      waivers: waiversForCopy(report, options),
      handover,
      repair,
      convert,
      noHooks,
      timeoutMs,
      onNotice,
    };
    const judgement = judge(
      await new Performer(stage, { id: facts.id, copy, seeded, release, choices, ...sources }).run(),
    );
    const actual = minorOf(await cluster.version({ signal }));
    if (minor !== undefined && actual !== minor)
      notChecked.push({
        what: `the operator on Kubernetes ${minor}`,
        why: `that version could not be installed from conda-forge, so the copy ran ${actual}`,
      });
    const hasCrds = facts.skippedCrds.length > 0 || release.manifests.some(({ object }) => isKind(object, CRD));
    if (copy.resourceCount === 0 && hasCrds && copy.unread.length === 0)
      notChecked.push({ what: "what the operator does with a custom resource", why: "there was none to copy" });
    options.keep?.(sandbox);
    isKept = options.keep !== undefined;
    return {
      ...judgement,
      ...(copy.unread.length > 0 && {
        reason: `${listed(copy.unread, 5)} could not be read, so the copy lacks what the operator manages`,
      }),
      notChecked: [...judgement.notChecked, ...copy.notChecked, ...notChecked, ...copy.cast.notChecked, UNSEEN],
      ...(isKept && { kubeconfig: sandbox.kubeconfig }),
    };
  } finally {
    watching.abort(new InterruptedError());
    cluster?.close();
    if (!isKept) await sandbox?.stop().finally(() => cache.release());
    if (!sandbox) cache.release();
  }
}

function inconclusiveFinding(id: ReleaseId, reason: string): Finding {
  return {
    rule: "rehearsal-inconclusive",
    severity: "warning",
    object: releaseRef(id),
    message: reason,
    remedy:
      "Do not take this for a pass: try the upgrade on a staging cluster. With --keep, the copy and its logs stay for a closer look.",
  };
}

function reportOf(
  { report, upgrade }: Checked,
  outcome: Outcome,
  startedAt: number,
  { waivers }: RehearseOptions,
): RehearsalReport {
  const { findings, notChecked, reason, ...rest } = outcome;
  // A deadlock that has happened says more than one that was foreseen.
  const isSeen = ({ rule, object }: Finding): boolean =>
    rule === "handover-deadlock" && findings.some((each) => each.rule === rule && keyOf(each.object) === keyOf(object));
  const foreseen = {
    ...report,
    findings: report.findings.filter((finding) => !isSeen(finding)),
    notChecked: [...report.notChecked, ...notChecked],
  };
  const doubt = reason !== undefined && upgrade ? [inconclusiveFinding(upgrade.facts.id, reason)] : [];
  const whole = withFindings(foreseen, [...findings, ...doubt], waivers);
  const seconds = Math.round((performance.now() - startedAt) / 100) / 10;
  return {
    ...whole,
    findings: whole.findings.toSorted(bySeverity),
    rehearsal: { conclusive: reason === undefined, ...(reason && { reason }), seconds, ...rest },
  };
}

const NOT_RENDERED: Outcome = { reason: "the new version did not render", findings: [], notChecked: [], changes: [] };

async function rehearseOnCopyOf(
  cluster: Cluster,
  source: Source,
  options: RehearseOptions,
): Promise<[Checked, Outcome]> {
  const runner = await findRunner(options);
  options.onNotice?.("Checking the upgrade.");
  const checked = await examineCluster(cluster, source, { ...options, rehearses: true });
  const { report, upgrade } = checked;
  if (!upgrade) return [checked, NOT_RENDERED];
  options.onNotice?.("Reading what the operator needs.");
  const copy: Copy = await readCopy(
    { cluster, signal: options.signal },
    upgrade,
    castChooser(upgrade.release, options),
  );
  // The rendering that was checked has the release's values, and what the chart looked up in the real cluster.
  const rendered = {
    kind: source.kind,
    digest: digestOf(upgrade.release.version),
    render: () => Promise.resolve(upgrade.release),
  };
  const next = narrowed(rendered, ({ object }) => copy.access.maySee(refOf(object)));
  return [checked, await perform(runner, { report, upgrade }, { copy, source: next }, options)];
}

/** Checks an upgrade, and then runs both versions' real code on a copy of the cluster. The cluster gets no write. */
export async function rehearse(
  cluster: Cluster,
  source: Source,
  options: RehearseOptions = {},
): Promise<RehearsalReport> {
  const startedAt = performance.now();
  return reportOf(...(await rehearseOnCopyOf(cluster, source, options)), startedAt, options);
}

/** The same with no cluster: the old version is installed in a sandbox, among `objects`. */
export async function rehearseOffline(
  from: Source,
  to: Source,
  options: RehearseOptions & OfflineCheckOptions = {},
): Promise<RehearsalReport> {
  const startedAt = performance.now();
  const runner = await findRunner(options);
  options.onNotice?.("Checking the upgrade.");
  const checked = await examineOffline(from, to, { ...options, rehearses: true });
  const { report, upgrade } = checked;
  const previous = upgrade?.facts.previous;
  if (!upgrade || !previous) return reportOf(checked, NOT_RENDERED, startedAt, options);
  const { release, facts } = upgrade;
  const objects = options.objects ?? previous.bundle?.examples ?? [];
  const { samples, ...copy } = copyOfDump(
    previous,
    release,
    objects,
    facts.id.namespace,
    castChooser(release, options),
  );
  // Both are rendered in the copy, where a chart can look up what it made before.
  const skipped = new Set(facts.skippedCrds.map(({ manifest }) => manifest.object.metadata.name));
  const source = narrowed(
    upgrade.source,
    ({ object, beforeHooks }) => !(beforeHooks && skipped.has(object.metadata.name)),
  );
  const sources = { copy, source, previous: { source: narrowed(from, () => true), samples } };
  return reportOf(checked, await perform(runner, { report, upgrade }, sources, options), startedAt, options);
}

export interface RehearseAndApplyOptions extends ApplyOptions {
  /** Receives what the rehearsal saw and left unchecked, before the apply. Its findings come with the apply's. */
  onRehearsed?: (report: RehearsalReport) => void;
}

/** `apply`, after a rehearsal. An error that it finds refuses the apply, and so does a rehearsal that shows nothing. */
export async function rehearseAndApply(
  cluster: Cluster,
  id: ReleaseId,
  source: Source,
  { onRehearsed, ...options }: RehearseAndApplyOptions = {},
): Promise<ApplyResult> {
  validateOptions(options);
  const startedAt = performance.now();
  const asPawl = { ...options, release: id.name, namespace: id.namespace, installer: "pawl", timeoutMs: undefined };
  const [checked, outcome] = await rehearseOnCopyOf(cluster, source, asPawl);
  const [{ upgrade }, { findings, reason, notChecked }] = [checked, outcome];
  if (upgrade) onRehearsed?.({ ...reportOf(checked, outcome, startedAt, asPawl), notChecked });
  const doubt = upgrade && reason !== undefined ? [inconclusiveFinding(id, reason)] : [];
  const remedy = remedyOf(
    advice`Try the upgrade on a staging cluster, or go on with ${allow("rehearsal-inconclusive")}.`,
  );
  return apply(cluster, id, source, {
    ...options,
    findings: [...findings, ...doubt.map((each) => ({ ...each, ...remedy, severity: "error" as const }))],
  });
}
