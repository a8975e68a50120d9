// What must hold of a run's history, whatever its end.
import { expect } from "vitest";
import type { TypeRef } from "../../src/core/k8s/object.js";
import type { Progress } from "../../src/core/release/events.js";
import { recordIn } from "../../src/engine/ledger/ledger.js";
import { PART_LABEL } from "../../src/engine/ledger/names.js";
import { latestOf, summaryOf } from "../../src/engine/ledger/record.js";
import { isAccepted, isCreation, isOnLease, isWrite, type Sent } from "./requests.js";

const landed = (sent: Sent[]) => sent.filter(({ request }) => isWrite(request) && isAccepted(request));

type Count = Pick<Progress, "operation" | "revision" | "done" | "total">;

export function expectRising(counts: Count[], what: string): void {
  const last = new Map<string, Count>();
  for (const count of counts) {
    const key = `${count.operation} ${count.revision}`;
    const { done, total } = last.get(key) ?? count;
    expect(count.total, `the total ${what}, of ${key}`).toBe(total);
    expect(count.done, `the count ${what}, of ${key}`).toBeGreaterThanOrEqual(done);
    last.set(key, count);
  }
}

/** A head is written by compare-and-swap, so those that landed came in the order in which they were stored. */
export function expectStoredCountsRising(sent: Sent[]): void {
  const heads = landed(sent).flatMap(({ request: { body } }) =>
    body?.metadata?.labels?.[PART_LABEL] === "head" ? body : [],
  );
  for (const name of new Set<string>(heads.map(({ metadata }) => metadata.name))) {
    const own = heads.filter(({ metadata }) => metadata.name === name);
    expectRising(
      own.map((head) => summaryOf(latestOf(recordIn(head)))),
      `in ${name}`,
    );
  }
}

/** An orphan could hide in a kind or a namespace that the comparison of states does not list. */
export function expectNothingUnseen(sent: Sent[], home: string, kinds: TypeRef[]): void {
  const seen = ["Namespace", "CustomResourceDefinition", "Event", ...kinds.map(({ kind }) => kind)];
  const unseen = landed(sent).filter(
    ({ request: { status, path, body } }) =>
      status === 201 && !(seen.includes(body.kind) && `${path} ${body.metadata.name}`.includes(home)),
  );
  expect(
    unseen.map(({ name }) => name),
    "created where no comparison looks",
  ).toEqual([]);
}

export function jobsStarted(sent: Sent[]): number {
  return landed(sent).filter(({ request }) => request.status === 201 && request.body.kind === "Job").length;
}

/**
 * Takes what a process sent from the moment that it was paused, and gives the number of updates and deletes that the
 * server refused. Once it has won a Lease anew it is no longer stale. No precondition can fence a creation.
 */
export function expectStaleWritesRefused(sent: Sent[]): number {
  const regained = sent.findIndex(({ request }) => isOnLease(request) && isWrite(request) && isAccepted(request));
  const stale = sent
    .slice(0, regained < 0 ? undefined : regained)
    .filter(({ request }) => isWrite(request) && !isCreation(request) && !isOnLease(request) && request.status);
  const unrefused = stale.filter(({ request }) => ![404, 409, 422].includes(request.status!));
  expect(
    unrefused.map(({ name, request }) => `${name}: ${request.status}`),
    "a stale holder's writes",
  ).toEqual([]);
  return stale.length;
}
