import { withWaivers } from "../../../core/checks/waivers.js";
import type { KubeObject, Ref } from "../../../core/k8s/object.js";
import { keyOf, refOf } from "../../../core/k8s/object.js";
import { changesBetween } from "../../../core/plan/diff.js";
import { allFinished, counted, InputError } from "../../../core/primitives/index.js";
import { logScrubber } from "../../../core/rehearsal/scrub.js";
import type { Finding } from "../../../core/release/finding.js";
import { bySeverity, verdictOf, withoutRepair } from "../../../core/release/finding.js";
import type { Manifest, Release } from "../../../core/release/release.js";
import { releaseRef } from "../../../core/release/release.js";
import type { CheckedDeclaration, DeclarationSummary } from "../../../core/release/reports/declarations-report.js";
import type { FieldChange, ObjectChange } from "../../../core/release/reports/plan-report.js";
import { sourceOfObjects } from "../../../inputs/gitops/common.js";
import type { Declaration } from "../../../inputs/gitops/declaration.js";
import type { Pair } from "../../../inputs/gitops/pairs.js";
import type { Tree } from "../../../inputs/gitops/tree.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import type { Source } from "../../../inputs/sources/source.js";
import type { Reader } from "../../../io/kube/reading.js";
import type { Checked, CommonOptions, Known } from "../check.js";
import { examineOffline, renderFailure } from "../check.js";
import { examineWith } from "../check-cluster.js";
import { planOffline } from "../plan.js";

export interface PairOptions extends CommonOptions {
  /** Present if each installation is held against a cluster. */
  reader?: Reader;
  /** Holds the trees. */
  scratch: string;
  trees: readonly Tree[];
  /** Those that the declarations take values from. */
  secrets: readonly KubeObject[];
}

type Outcome = Pick<CheckedDeclaration, "findings"> &
  Partial<Pick<CheckedDeclaration, "notChecked" | "changes" | "from" | "to">>;

/** The rules that judge what an uninstall deletes. The others are about a new version. */
const UNINSTALL_RULES = new Set(["data-at-stake", "crd-removed"]);

const objectsOf = (release: Release | undefined): KubeObject[] => release?.manifests.map(({ object }) => object) ?? [];

function emptied(source: Source): Source {
  return {
    kind: source.kind,
    digest: "",
    render: () => Promise.resolve({ kind: source.kind, version: "", manifests: [], notes: [] }),
  };
}

/** A declaration may install nothing, and only lead to others. */
function mayBeEmpty(source: Source): Source {
  return { ...source, render: (context) => source.render({ ...context, mayBeEmpty: true }) };
}

async function open({ open: read, failure }: Declaration): Promise<Source> {
  if (!read) throw failure ?? new InputError("it cannot be read");
  return mayBeEmpty(await read());
}

/** The version that a range came to. An umbrella chart goes by its dependencies' versions. */
function versionOf(declaration: Declaration | undefined, { chart }: Source): string | undefined {
  return declaration?.tool === "helm" ? declaration.version : chart?.version;
}

function orFailure<T>(work: Promise<T>): Promise<T | InputError> {
  return work.catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    return error;
  });
}

function findingAbout({ object, id }: Declaration, finding: Omit<Finding, "object">): Finding {
  return { ...finding, object: object ? refOf(object) : releaseRef(id) };
}

function unresolved(declaration: Declaration, message: string): Finding {
  const remedy = 'Review this change by hand, or render it yourself and give both sides to "pawl check FROM TO".';
  return findingAbout(declaration, { rule: "declaration-unresolved", severity: "warning", message, remedy });
}

function gapsOf({ before, after }: Pair): string[] {
  const [old, next] = [before?.follows?.join(", "), after?.follows?.join(", ")];
  const isMoved = old !== undefined && next !== undefined && old !== next && [old, next].every(Boolean);
  const move = `its source changes from ${old} to ${next}, and the files at hand have stood in for both`;
  return [...(after?.gaps ?? []), ...(isMoved ? [move] : [])];
}

function withArrivals(source: Source | undefined, arrivals: readonly Manifest[] | undefined): Source | undefined {
  if (!arrivals) return source;
  const own = source ?? sourceOfObjects("", []);
  const render: Source["render"] = async (context) => {
    const release = await own.render(context);
    return { ...release, manifests: [...release.manifests, ...arrivals] };
  };
  return { kind: own.kind, digest: "", render };
}

/** Both sides are written down, so a deletion is no wrong argument. A large one still deserves a look. */
function withPruneJudged(findings: readonly Finding[], changes: readonly ObjectChange[] = []): Finding[] {
  const count = (kind: ObjectChange["change"]): number => changes.filter(({ change }) => change === kind).length;
  return findings.flatMap((finding): Finding[] => {
    if (finding.rule !== "unexpected-prune" || finding.waived) return [finding];
    return count("delete") - count("create") > 1 ? [{ ...finding, severity: "warning" }] : [];
  });
}

/** Checks one installation's change, as its own installer would make it. */
export class PairChecker {
  readonly #options: PairOptions;
  /** A chart may put such a value into any field. */
  readonly #scrub: (text: string) => string;

  constructor(options: PairOptions) {
    this.#options = options;
    this.#scrub = options.secrets.length > 0 ? logScrubber(options.secrets) : (text) => text;
  }

  /** With the repository's paths, in place of those of its copies. */
  shown(text: string): string {
    const { trees, scratch } = this.#options;
    const named = trees.reduce((done, tree) => tree.shown(done), text);
    return named.replaceAll(`${scratch}/`, "\0").replace(/\0tree-\w+\/(?:files\/)?|\0/g, "");
  }

  summaryOf({ kind, name, namespace, scope, tool, origins }: Declaration): DeclarationSummary {
    const own = origins.find(({ file }) => this.#isInRepository(file)) ?? origins[0];
    const origin = { file: this.shown(own.file), line: own.line };
    return { kind, name, namespace, scope, installer: INSTALLERS.publicNameOf({ tool }), origin };
  }

  /** `arrivals` are the objects that it takes over from another declaration. */
  async check(pair: Pair, arrivals?: readonly Manifest[]): Promise<CheckedDeclaration> {
    const { before, after } = pair;
    const declaration = after ?? before;
    const outcome = await orFailure(after ? this.#checkNew(before, after, arrivals) : this.#checkRemoval(before));
    const {
      findings: found,
      notChecked = [],
      changes = [],
      ...versions
    }: Outcome = outcome instanceof InputError ? { findings: [this.#failure(declaration, outcome, pair)] } : outcome;
    const summary = this.summaryOf(declaration);
    const gaps = gapsOf(pair).map((gap) => unresolved(declaration, gap));
    const safe = (text: string): string => this.#scrub(this.shown(text));
    const findings = [...found, ...gaps]
      .map((finding) => ({
        ...withoutRepair(finding),
        message: safe(finding.message),
        remedy: safe(finding.remedy),
        origin: summary.origin,
      }))
      .map((finding) => withWaivers(finding, this.#options.waivers ?? []))
      .sort(bySeverity);
    return {
      ...summary,
      change: !after ? "removed" : before ? "changed" : "added",
      from: versions.from ?? before?.version,
      to: versions.to ?? after?.version,
      verdict: verdictOf(findings),
      findings,
      notChecked: notChecked.map(({ what, why }) => ({ what: safe(what), why: safe(why) })),
      changes: changes.map((change) => ({
        ...change,
        fields: this.#scrubbed(change.fields),
        content: change.content && this.#scrubbed(change.content),
      })),
    };
  }

  #scrubbed(fields: readonly FieldChange[]): FieldChange[] {
    return fields.map(({ before, after, ...field }) => ({
      ...field,
      before: before && this.#scrub(before),
      after: after && this.#scrub(after),
    }));
  }

  #isInRepository(file: string): boolean {
    return this.#options.trees.some((tree) => tree.holds(file));
  }

  /** What fails here as it would in the cluster is an error. A base that failed too shows that pawl lacks something. */
  #failure(declaration: Declaration, error: InputError, { before, after }: Pair): Finding {
    const isCertain = error.code !== undefined || (error.origin && this.#isInRepository(error.origin.file));
    // A new declaration's source may be one that only the cluster has.
    const isNew = after && !before?.failure && (before !== undefined || error.code !== "source-missing");
    if (!isCertain || !isNew) return unresolved(declaration, `could not be checked: ${error.message}`);
    return findingAbout(declaration, {
      rule: "declaration-invalid",
      severity: "error",
      message: `cannot be applied: ${error.message}`,
      remedy: "Correct the declaration, or the files that it names.",
    });
  }

  #optionsFor({ id, tool }: Declaration): CommonOptions {
    return { ...this.#options, release: id.name, namespace: id.namespace, installer: tool };
  }

  /** The diff is always of the two declarations, so that nothing that a chart looks up in a cluster is in it. */
  async #examine(
    from: Source,
    to: Source,
    declaration: Declaration,
    known: Known,
  ): Promise<Checked & Pick<Outcome, "changes">> {
    const { reader } = this.#options;
    const options = this.#optionsFor(declaration);
    const offline = await examineOffline(from, to, options, known);
    const previous = offline.upgrade?.facts.previous;
    const changes = previous && changesBetween(objectsOf(previous), objectsOf(offline.upgrade?.release), this.#options);
    if (!reader) return { ...offline, changes };
    const { tool, id } = declaration;
    // An empty source has nothing by which its installation could be found.
    const installation = known.uninstalls ? { ...id, installer: { tool } } : undefined;
    return { ...(await examineWith(reader, to, options, { ...known, previous, installation })), changes };
  }

  async #checkNew(
    before: Declaration | undefined,
    after: Declaration,
    arrivals?: readonly Manifest[],
  ): Promise<Outcome> {
    const old = before
      ? orFailure(open(before).then((source) => withArrivals(source, arrivals)))
      : withArrivals(undefined, arrivals);
    const [from, to] = await allFinished([old, orFailure(open(after))]);
    // If the values that run today cannot be read either, the tool has a way to read them that pawl lacks.
    if (to instanceof InputError)
      throw [from, to].every((each) => each instanceof InputError && each.code === "render-failed")
        ? new InputError(to.message)
        : to;
    const known = { declared: after.object, formerId: before?.id };
    const upgrade =
      from instanceof InputError ? from : from && (await orFailure(this.#examine(from, to, after, known)));
    const versions = {
      from: from instanceof InputError ? undefined : from && versionOf(before, from),
      to: versionOf(after, to),
    };
    if (!upgrade || upgrade instanceof InputError) {
      const installed = await this.#checkInstall(to, after);
      const gap =
        upgrade &&
        `its old version cannot be rendered, so the new one is checked as a first install: ${upgrade.message}`;
      return { ...installed, ...versions, findings: [...installed.findings, ...(gap ? [unresolved(after, gap)] : [])] };
    }
    const findings = withPruneJudged(upgrade.report.findings, upgrade.changes);
    return { findings, notChecked: upgrade.report.notChecked, changes: upgrade.changes, ...versions };
  }

  async #checkInstall(source: Source, declaration: Declaration): Promise<Outcome> {
    const { reader } = this.#options;
    const options = this.#optionsFor(declaration);
    const { id, object: declared } = declaration;
    const planned = await planOffline(id, source, options).catch((error: unknown) => ({
      ...renderFailure(error, id, options),
      changes: [],
    }));
    const { findings, notChecked } = reader
      ? (await examineWith(reader, source, options, { declared })).report
      : planned;
    return { findings: findings.filter(({ rule }) => rule !== "hook-skipped"), notChecked, changes: planned.changes };
  }

  async #checkRemoval(before: Declaration): Promise<Outcome> {
    const { title } = INSTALLERS.traits(before);
    const note = (message: string, remedy: string): Finding =>
      findingAbout(before, { rule: "declaration-removed", severity: "info", message, remedy });
    if (!before.isPruned)
      return {
        findings: [
          note(
            `is no longer declared. ${title} would not uninstall it, so it goes on running`,
            "To remove it, uninstall it by hand.",
          ),
        ],
      };
    const source = await open(before);
    const {
      report,
      upgrade,
      changes = [],
    } = await this.#examine(source, emptied(source), before, { declared: before.object, uninstalls: true });
    const isDeleted = ({ object }: { object: Ref }): boolean =>
      upgrade?.facts.method?.stored?.has(keyOf(object)) ?? true;
    const harms = report.findings.filter(
      (each) => UNINSTALL_RULES.has(each.rule) && (each.rule !== "crd-removed" || isDeleted(each)),
    );
    const deleted = changes.filter(isDeleted);
    const summary = note(
      `is no longer declared, so ${title} would uninstall it, with ${counted(deleted.length, "object")}`,
      "",
    );
    return { findings: [...harms, summary], changes: deleted, from: source.chart?.version };
  }
}
