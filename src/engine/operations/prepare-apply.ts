import { hookOf } from "../../core/k8s/hooks.js";
import { isKind, NAMESPACE, SERVICE_ACCOUNT } from "../../core/k8s/kinds.js";
import { keyOf, refOf } from "../../core/k8s/object.js";
import { changesOf } from "../../core/plan/diff.js";
import { advice, allow, CONVERT, InputError, REPAIR } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import { type Finding, remedyOf } from "../../core/release/finding.js";
import { type Release, type ReleaseId, releaseRef } from "../../core/release/release.js";
import { actionFor, releaseState } from "../../core/release/release-state.js";
import { statusOf } from "../../inputs/installers/helm/records.js";
import type { Source } from "../../inputs/sources/source.js";
import type { Reader } from "../../io/kube/reading.js";
import type { Ledger } from "../ledger/ledger.js";
import type { OpenedPlan, RevisionRecord } from "../ledger/record.js";
import { liveReader } from "../observe/live-reader.js";
import { readHelmHistory } from "./import-history.js";
import {
  type Intention,
  isNeedless,
  type PreparedRelease,
  prepareResumption,
  prepareRevision,
  type ReleaseOptions,
  releaseIn,
} from "./prepare.js";
import { type RenderOptions, renderRelease } from "./render.js";
import {
  chooseValues,
  droppedFindings,
  needsCurrentValues,
  unknownValuesFindings,
  type ValuesChoice,
  withFindings,
} from "./values/choose-values.js";
import { completePlan, keepGenerated, keepRotatedInDrift } from "./values/credentials.js";
import {
  type CurrentValues,
  formerChartOf,
  nextRevision,
  readAdoptedValues,
  readLedgerValues,
  readValuesOf,
} from "./values/current-values.js";
import { valueFindings } from "./values/value-findings.js";

export function validateOptions({ repair, convert }: ReleaseOptions): void {
  if (convert && !repair) throw new InputError(advice`${CONVERT} maps objects during a repair, so it needs ${REPAIR}`);
}

/** A revision's objects, with the values that they were rendered from. */
export function storedRelease(plan: OpenedPlan, version: string): Release {
  return { ...releaseIn(plan, version), values: plan.values };
}

/** The digest under which a revision was stored, if that was made from this source with these values. */
export function matchingDigest(source: Source, revision: RevisionRecord, plan: OpenedPlan): string | undefined {
  const stored = plan.sourceDigest ?? revision.sourceDigest;
  const isSame =
    stored === source.digest ||
    (plan.values ? plan.values.digest === source.digest : stored === source.chart?.digestOfFlags);
  return isSame && !plan.missingIn ? stored : undefined;
}

/** Helm's current revision, if it has this very chart and these values. */
function sameHelmRevision({ chart }: Source, current: CurrentValues | undefined): number | undefined {
  const helm = current?.unknown === undefined ? current?.helm : undefined;
  if (!chart || !helm || helm.version !== chart.version || statusOf(helm.latest) !== "deployed") return undefined;
  // A record that `forget` wrote has no templates to compare.
  if (helm.templates.size === 0) return undefined;
  const isUnchanged = ([path, bytes]: [string, Buffer]): boolean => bytes.equals(chart.files.get(path) ?? Buffer.of());
  const isSame = jsonEqual(helm.values.supplied, chart.values.supplied) && [...helm.templates].every(isUnchanged);
  return isSame ? helm.revision : undefined;
}

/** A chart looks up what it must not generate again, so an upgrade without that may replace a password. */
function lookupFindings(id: ReleaseId, { lookupDenial }: Release): Finding[] {
  if (lookupDenial === undefined) return [];
  return [
    {
      rule: "lookup-forbidden",
      severity: "error",
      object: releaseRef(id),
      message: `the chart was rendered without lookup, since ${lookupDenial}, so it may replace or drop what it would have kept`,
      ...remedyOf(
        advice`Upgrade as a user who may read that, or read the plan's diff and use ${allow("lookup-forbidden")}.`,
      ),
    },
  ];
}

/** Prepares one apply of one source. */
class Application {
  readonly #reader: Reader;
  readonly #ledger: Ledger;
  readonly #choices: ReleaseOptions;
  #values: ValuesChoice;
  #current: CurrentValues | undefined;

  constructor(reader: Reader, ledger: Ledger, source: Source, choices: ReleaseOptions) {
    this.#reader = reader;
    this.#ledger = ledger;
    this.#choices = choices;
    this.#values = { source, findings: [] };
  }

  async prepare(): Promise<PreparedRelease> {
    const [reader, ledger] = [this.#reader, this.#ledger];
    const latest = ledger.revisions.at(-1);
    // Damage has to show now, and not on the day of a rollback.
    const stored = latest && (await ledger.planOf(latest, reader));
    await this.#chooseValues();
    const digest = latest && stored && matchingDigest(this.#values.source, latest, stored);
    if (!latest || !stored || digest === undefined) return this.#withValues(await this.#prepareNew());
    this.#values = { ...this.#values, findings: [], unknown: undefined };
    const action = actionFor(releaseState(ledger.revisions, true));
    if (action === "correct-drift") return this.#withValues(await this.#prepareRepeat(latest, stored, digest));
    const resumes = action === "resume" && !this.#changesChannel(latest);
    const resumed = resumes ? await prepareResumption(reader, ledger, latest, this.#choices) : undefined;
    return this.#withValues(resumed ?? (await this.#prepareNew()));
  }

  /** Only a new revision can record that, even if no object changes. */
  #changesChannel({ channel }: RevisionRecord): boolean {
    return (this.#choices.channel ?? channel) !== channel;
  }

  async #chooseValues(): Promise<void> {
    const [{ source }, { id }] = [this.#values, this.#ledger];
    if (needsCurrentValues(source)) this.#current = await readLedgerValues(this.#reader, this.#ledger);
    if (source.chart && this.#choices.adopt && !this.#current)
      this.#current = await readAdoptedValues(this.#reader, id, () => this.#render(true));
    this.#values = chooseValues(id, source, this.#current);
    // The cluster may already hold what an unfinished revision made from other values.
    const latest = this.#ledger.revisions.at(-1);
    if (!latest || latest.state === "succeeded" || !needsCurrentValues(source) || source.chart?.mode === "replace")
      return;
    const unfinished = await readValuesOf(this.#reader, this.#ledger, latest);
    this.#values.findings.push(...droppedFindings(id, this.#values.source, unfinished));
  }

  /** A name that holds the revision does not change where only the installer does. */
  #renderOptions(isUpgrade: boolean): RenderOptions {
    const revision = sameHelmRevision(this.#values.source, this.#current) ?? nextRevision(this.#ledger, this.#current);
    return { ...this.#reader, id: this.#ledger.id, isUpgrade, revision };
  }

  #render(isUpgrade: boolean): Promise<Release> {
    return renderRelease(this.#values.source, this.#renderOptions(isUpgrade));
  }

  #prepareRevision(intention: Omit<Intention, "sourceDigest">): Promise<PreparedRelease> {
    const sourceDigest = this.#values.source.digest;
    return prepareRevision(this.#reader, this.#ledger, { ...intention, sourceDigest }, this.#choices);
  }

  async #isPartlyThere({ manifests }: Release): Promise<boolean> {
    const refs = manifests.map(({ object }) => refOf(object)).filter((ref) => !isKind(ref, NAMESPACE, SERVICE_ACCOUNT));
    return (await (await liveReader(this.#reader)).findAll(refs)).length > 0;
  }

  /** Taking over what another installer made is an upgrade, to a chart and to its hooks. So is a lost ledger's return. */
  async #prepareNew(): Promise<PreparedRelease> {
    const { revisions } = this.#ledger;
    if (actionFor(releaseState(revisions, false)) === "upgrade") return this.#prepareUpgrade();
    const release = await this.#render(false);
    if (this.#choices.adopt && (await this.#isPartlyThere(release))) {
      const prepared = await this.#prepareUpgrade();
      this.#noteLostLedger(prepared);
      return prepared;
    }
    const install = await this.#prepareRevision({ release, operation: "install", runsHooks: true });
    if (revisions.length > 0 || !install.facts.isLedgerLost) return install;
    this.#noteLostLedger(install);
    return this.#prepareUpgrade();
  }

  #noteLostLedger({ facts }: PreparedRelease): void {
    const { revisions, id } = this.#ledger;
    if (this.#current || revisions.length > 0 || !facts.isLedgerLost) return;
    const unknown = "the release's values are unknown, since its ledger is lost";
    this.#values = chooseValues(id, this.#values.source, { unknown });
  }

  async #prepareUpgrade(): Promise<PreparedRelease> {
    const release = await this.#render(true);
    // The caller looked before the lock was taken, and another writer may have changed the version since.
    const applied = this.#ledger.revisions.findLast(({ state }) => state === "succeeded");
    const staysAtVersion = this.#choices.sameVersion && applied?.version === release.version;
    const isUnchanged = sameHelmRevision(this.#values.source, this.#current) !== undefined;
    const intention = { release, operation: "upgrade" as const, runsHooks: !staysAtVersion && !isUnchanged };
    const [draft, aboutValues] = await Promise.all([
      this.#prepareRevision(intention),
      formerChartOf(this.#current).then((former) =>
        valueFindings(this.#values.source, former, this.#renderOptions(true)),
      ),
    ]);
    this.#values.findings.push(...aboutValues, ...lookupFindings(this.#ledger.id, release));
    const amended = isUnchanged ? keepGenerated(draft) : undefined;
    const prepared = amended ? await this.#prepareRevision({ ...intention, release: amended }) : draft;
    if (this.#ledger.revisions.length > 0) return prepared;
    const imported = await readHelmHistory(this.#reader, this.#ledger.id, prepared.work.plan);
    const last = imported.at(-1);
    // A rollback then goes to the version before, and not to the same one under Helm's number.
    if (last && isUnchanged) last.record.sourceDigest = this.#values.source.digest;
    return { ...prepared, work: { ...prepared.work, imported } };
  }

  /** A chart may render otherwise each time, so its stored rendering is what the cluster is compared with. */
  async #prepareRepeat(latest: RevisionRecord, stored: OpenedPlan, sourceDigest: string): Promise<PreparedRelease> {
    const [reader, ledger, { source }] = [this.#reader, this.#ledger, this.#values];
    const prepare = (release: Release): Promise<PreparedRelease> =>
      // A pipeline repeats its command, mapping and all, after the migration is over.
      prepareRevision(
        reader,
        ledger,
        { release, operation: "upgrade", sourceDigest, runsHooks: false },
        { ...this.#choices, convert: undefined },
      );
    const isChart = source.kind === "helm";
    const values = stored.values ?? (source.chart && { ...source.chart.values, digest: source.digest });
    const draft = await prepare(isChart ? { ...releaseIn(stored, latest.version), values } : await this.#render(true));
    const amended = isChart ? await keepRotatedInDrift(draft, () => this.#render(true)) : undefined;
    const prepared = amended ? await prepare(amended) : draft;
    if (this.#changesChannel(latest) || !(await isNeedless(reader, prepared))) return prepared;
    return { ...prepared, needless: `${ledger.id.name} is already at ${latest.version}, and nothing was changed.` };
  }

  async #withValues(prepared: PreparedRelease): Promise<PreparedRelease> {
    const { work, release, facts, result } = prepared;
    if (work.revision && !prepared.needless) await completePlan(this.#reader, this.#ledger, prepared);
    const { findings, origin, unknown } = this.#values;
    const hooks = new Set(unknown && release.manifests.flatMap(({ object }) => (hookOf(object) ? keyOf(object) : [])));
    const changes = unknown
      ? changesOf(work.plan, release, facts).filter(({ object }) => !hooks.has(keyOf(object)))
      : [];
    const uncertainties = unknownValuesFindings(this.#ledger.id, this.#values, { version: release.version, changes });
    const evaluated = withFindings(result, [...findings, ...uncertainties], this.#choices.waivers);
    return {
      ...prepared,
      result: {
        ...evaluated,
        ...(origin && { valuesFrom: origin }),
        ...(release.chartNotes && { notes: release.chartNotes }),
      },
    };
  }
}

/** Decides whether applying a source installs, upgrades, resumes or does nothing, and prepares that. */
export function prepareApply(
  reader: Reader,
  ledger: Ledger,
  source: Source,
  choices: ReleaseOptions,
): Promise<PreparedRelease> {
  return new Application(reader, ledger, source, choices).prepare();
}
