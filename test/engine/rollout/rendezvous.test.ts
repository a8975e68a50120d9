import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { compareResourceVersions } from "../../../src/core/k8s/object.js";
import { Rendezvous } from "../../../src/engine/rollout/rendezvous.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function meeting(...members: string[]) {
  const rendezvous = new Rendezvous(1000);
  const withdrawals = new Map(members.map((member) => [member, rendezvous.expect(member)]));
  const gone: string[] = [];
  const arrive = (member: string) =>
    void rendezvous.awaitOthers(member, new AbortController().signal).then(() => gone.push(member));
  const goneAfter = async (milliseconds: number) => {
    await vi.advanceTimersByTimeAsync(milliseconds);
    return gone;
  };
  return { arrive, goneAfter, withdrawals };
}

test("all go on once the last has come or withdrawn", async () => {
  const { arrive, goneAfter, withdrawals } = meeting("a", "b", "c");
  arrive("a");
  arrive("b");
  expect(await goneAfter(500)).toEqual([]);
  withdrawals.get("c")!();
  expect(await goneAfter(0)).toEqual(["a", "b"]);
  expect(vi.getTimerCount()).toBe(0);
});

test("one that is late holds the others up only so long, and then waits for nobody", async () => {
  const { arrive, goneAfter } = meeting("a", "late");
  arrive("a");
  expect(await goneAfter(1000)).toEqual(["a"]);
  arrive("late");
  expect(await goneAfter(0)).toEqual(["a", "late"]);
});

test.each([
  ["10", "9", 1],
  ["9007199254740992", "9007199254740993", -1],
  ["opaque", "opaque", 0],
  ["a1", "a2", NaN],
  ["007", "8", NaN],
  [undefined, "1", NaN],
])("resourceVersion %s against %s is %d", (a, b, sign) => {
  expect(Math.sign(compareResourceVersions(a, b))).toBe(sign);
});
