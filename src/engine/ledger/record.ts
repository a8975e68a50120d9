import type { Operation } from "../../core/k8s/hooks.js";
import type { ObjectKey, Ref } from "../../core/k8s/object.js";
import { isJsonObject, isList } from "../../core/primitives/json.js";
import {
  type Finished,
  percentOf,
  type RevisionState,
  type RevisionSummary,
  type Wait,
} from "../../core/release/events.js";
import type { BundleInfo, Release, SourceKind } from "../../core/release/release.js";
import type { Plan } from "../../core/release/step.js";
import type { ChartValues } from "../../core/release/values/chart-values.js";
import type { Rotation } from "../../core/release/values/rotation.js";
import type { Blob } from "./blobs.js";
import type { RemotePart } from "./remote.js";
import type { Span } from "./step-times.js";

/** How the version before an upgrade fared. */
export interface Baseline {
  /** The UIDs of the custom resources that were healthy. */
  healthyResources: string[];
  /** What its logs showed it to be refused. */
  denials: string[];
}

/** A Service that had endpoints before an upgrade, with the names of the ports that had some. */
export interface ServedService {
  service: Ref;
  ports: string[];
}

/** A revision's plan, with what makes its objects a release again. */
export interface StoredPlan extends Plan, Pick<Release, "emptyFiles"> {
  kind: SourceKind;
  bundle?: BundleInfo;
  /** The findings that the user waived, which stay waived for whoever resumes. */
  waived: { rule: string; object: Ref }[];
  /** The objects in which pawl may take fields from another installer. */
  overruled: ObjectKey[];
  /** What the plan leaves in the cluster on purpose. */
  kept: Wait[];
  /** Absent if no workload of an earlier version is replaced. */
  baseline?: Baseline;
  /** Format 1 has none. */
  servedServices?: ServedService[];
  /** A chart's. Format 1 has none. */
  values?: ChartValues;
  /** All that are known up to this revision. Format 1 has no such list. */
  rotations?: Rotation[];
}

/** A stored plan as it is read, with its parts from other namespaces. */
export interface OpenedPlan extends StoredPlan {
  /** Present where the revision's record has a stand-in. */
  sourceDigest?: string;
  /** The namespaces whose part has gone or may not be read. Its objects have only their names, and must not be applied. */
  missingIn?: string[];
}

export interface RevisionRecord extends Pick<Finished, "notVerified" | "kept"> {
  revision: number;
  operation: Operation;
  version: string;
  /** A `running` revision whose lock nobody holds is interrupted too. */
  state: RevisionState;
  /** With `remote`, a random stand-in, since a password could be guessed against the digest. */
  sourceDigest: string;
  /** The address of the repository that its chart came from. */
  repository?: string;
  /** The channel of a catalog that the release follows. Absent if it follows the package's default. */
  channel?: string;
  /** The choices that shaped the plan, such as `repair`. A run that makes another one needs another plan. */
  choices: string[];
  /** The revision that a rollback goes back to. */
  target?: number;
  plan: Blob;
  /** The parts of the plan that lie beside its Secrets in other namespaces. */
  remote?: RemotePart[];
  total: number;
  /** A bit for each step, in base64. */
  doneSteps: string;
  /** When the steps ran. A large plan has only some on record. */
  times?: Span[];
  waitingOn: Wait[];
  /** The part of `notVerified` that a resume could not find again, since the steps that said so are done. */
  unproven?: Wait[];
  /** What happened at the point of no return, once a step there has begun. */
  pastNoReturn?: string;
  startedAt: string;
  finishedAt?: string;
  message?: string;
}

/** The ledger's head. It is the only part that changes, so one write commits everything. */
export interface LedgerRecord {
  /** Oldest first, and never empty. */
  revisions: RevisionRecord[];
  inventory: Blob;
  /** Every other namespace in which a chunk may lie. */
  namespaces?: string[];
  /** An uninstall has removed every object, and the chunks are going. */
  erasing?: boolean;
}

export function isLedgerRecord(value: unknown): value is LedgerRecord {
  if (!isJsonObject(value) || !isList(value.inventory) || !isList(value.revisions)) return false;
  const isRevision = (item: unknown): boolean =>
    isJsonObject(item) && typeof item.revision === "number" && typeof item.doneSteps === "string" && isList(item.plan);
  return value.revisions.length > 0 && value.revisions.every(isRevision);
}

export function latestOf({ revisions }: LedgerRecord): RevisionRecord {
  return revisions.at(-1) as RevisionRecord;
}

export function encodeSteps(done: ReadonlySet<number>, total: number): string {
  const bits = Buffer.alloc(Math.ceil(total / 8));
  for (const step of done) bits[step >> 3] = (bits[step >> 3] ?? 0) | (1 << (step & 7));
  return bits.toString("base64");
}

export function doneStepsOf({ doneSteps, total }: Pick<RevisionRecord, "doneSteps" | "total">): Set<number> {
  const bits = Buffer.from(doneSteps, "base64");
  const steps = Array.from({ length: total }, (_, step) => step);
  return new Set(steps.filter((step) => (bits[step >> 3] ?? 0) & (1 << (step & 7))));
}

export function summaryOf(record: RevisionRecord): RevisionSummary {
  const { revision, operation, version, state, total, startedAt, finishedAt, repository, channel, message } = record;
  const done = doneStepsOf(record).size;
  const percent = percentOf(done, total);
  return {
    revision,
    operation,
    version,
    state,
    done,
    total,
    percent,
    startedAt,
    finishedAt,
    repository,
    channel,
    message,
  };
}

const REVISIONS_KEPT = 10;

/** Whether a revision only corrected drift: it applied the source of the last one before it that succeeded. */
function correctsDrift(record: RevisionRecord, index: number, revisions: readonly RevisionRecord[]): boolean {
  const before = revisions.slice(0, index).findLast(({ state }) => state === "succeeded");
  return record.operation === "upgrade" && !record.pastNoReturn && before?.sourceDigest === record.sourceDigest;
}

/**
 * The newest revisions, of which those that corrected drift go first. The last one that succeeded stays however many
 * follow, and so does the last with another source than that, since they are the ways back.
 */
export function withRevision(revisions: readonly RevisionRecord[], next: RevisionRecord): RevisionRecord[] {
  const good = revisions.filter(({ state }) => state === "succeeded");
  const lastGood = good.at(-1);
  const previous = good.findLast(({ sourceDigest }) => sourceDigest !== lastGood?.sourceDigest);
  const excess = Math.max(0, revisions.length + 1 - REVISIONS_KEPT);
  const corrections = revisions.filter(correctsDrift).filter((record) => record !== lastGood);
  const doomed = new Set([...new Set([...corrections, ...revisions])].slice(0, excess));
  const earlier = revisions
    .filter((record) => record === lastGood || record === previous || !doomed.has(record))
    .map((record): RevisionRecord => {
      const state = record.state === "running" ? "interrupted" : record.state;
      return { ...record, state, waitingOn: [], notVerified: undefined, unproven: undefined, kept: undefined };
    });
  return [...earlier, next];
}

/** The revisions since the last that succeeded. What came before that one no longer shows in the cluster. */
export function unfinishedRevisions(revisions: readonly RevisionRecord[]): RevisionRecord[] {
  return revisions.slice(revisions.findLastIndex(({ state }) => state === "succeeded") + 1);
}
