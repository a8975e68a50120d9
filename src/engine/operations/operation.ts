import type { Waiver } from "../../core/checks/waivers.js";
import { TimeoutError } from "../../core/primitives/index.js";
import type { Finished } from "../../core/release/events.js";
import type { CheckResult } from "../../core/release/finding.js";
import type { Inventory } from "../../core/release/inventory.js";
import { linkSignals } from "../../io/http/abort.js";
import type { CallOptions } from "../../io/kube/cluster.js";
import type { RevisionRecord, StoredPlan } from "../ledger/record.js";
import type { Seen } from "../rollout/object-cache.js";
import type { RunSettings } from "../rollout/run.js";

/** Runs `work` under a signal that the caller's aborts, or a `TimeoutError`. */
export async function withDeadline<T>(
  { timeoutMs = DEFAULT_TIMEOUT_MS, signal }: Pick<OperationOptions, "timeoutMs" | "signal">,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = timeoutMs > 0 ? setTimeout(() => deadline.abort(new TimeoutError(timeoutMs)), timeoutMs) : undefined;
  const either = linkSignals(signal, deadline.signal);
  try {
    return await work(either.signal);
  } finally {
    clearTimeout(timer);
    either.unlink();
  }
}

const DEFAULT_TIMEOUT_MS = 600_000;

/** What every operation that changes a release takes. */
export interface OperationOptions extends CallOptions, RunSettings {
  /** Ten minutes unless given. With 0 there is no limit. */
  timeoutMs?: number;
  waivers?: readonly Waiver[];
}

export type NewRevision = Pick<
  RevisionRecord,
  "operation" | "version" | "sourceDigest" | "repository" | "channel" | "choices" | "target"
>;

export interface ImportedRevision {
  record: Omit<RevisionRecord, "plan" | "remote">;
  plan: StoredPlan;
}

/** A plan that has passed its checks, and all that running it takes. */
export interface Work {
  /** Absent if the ledger's latest revision is resumed. */
  revision?: NewRevision;
  plan: StoredPlan;
  /** The former installer's revisions, which go into the ledger before this one. */
  imported?: ImportedRevision[];
  /** Lists every object that the plan may create. */
  inventory: Inventory;
  seen: Seen;
}

/** What an operation found before its first write. An error among the findings refuses it. */
export interface Preparation {
  result: CheckResult & Pick<Finished, "valuesFrom" | "notes">;
  work: Work;
  /** Present if the cluster is as it should be, so that the work need not run: the message that says so. */
  needless?: string;
}

/** For the plan of an operation that ends a release. */
export const NOTHING_STORED = { kind: "manifests" as const, waived: [], overruled: [] };
export const PASSED = { verdict: "pass" as const, findings: [], notChecked: [] };
