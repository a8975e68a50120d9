import { expect } from "vitest";
import { pause } from "../../../src/io/http/abort.js";
import { ASYNC, bindingPath, instancePath, type Market, type Offer, offer, seeded, test } from "./market.js";
import { type Answer, type Call, explain, NOTHING } from "./specification.js";

const SEEDS = Number(process.env.PAWL_TEST_SEEDS ?? 6);
const BATCHES = 70;
const VERBS = Object.entries({
  provision: 4,
  update: 1,
  fetch: 2,
  deprovision: 1,
  bind: 9,
  "fetch-binding": 3,
  unbind: 4,
  poll: 3,
}).flatMap(([verb, weight]) => Array<Call["verb"]>(weight).fill(verb as Call["verb"]));

async function perform(market: Market, id: string, wanted: Offer, { verb, binding, value }: Call): Promise<Answer> {
  const { status, body } = await {
    provision: () => market.provision(id, wanted, { parameters: { text: value } }),
    update: () => market.update(id, { ...wanted, parameters: { text: value } }),
    fetch: () => market.call("GET", instancePath(id)),
    deprovision: () => market.remove(instancePath(id), wanted),
    bind: () => market.bind(id, binding, { ...wanted, parameters: { label: value } }, ASYNC),
    "fetch-binding": () => market.call("GET", bindingPath(id, binding)),
    unbind: () => market.remove(bindingPath(id, binding), wanted),
    poll: () => market.poll(instancePath(id), value),
  }[verb]();
  const code = `${status} ${body.error ?? body.state ?? ""}`.trim();
  return { code, operation: body.operation, value: body.parameters?.text ?? body.parameters?.label };
}

async function play(market: Market, seed: number, met: Set<string>) {
  const random = seeded(seed);
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)]!;
  const [id, wanted] = [`seed-${seed}`, offer(seed % 2 ? "note" : "pass")];
  const history = [];
  let [states, operations] = [[NOTHING], ["none"]];
  for (let batch = 0; batch < BATCHES; batch++) {
    const calls = Array.from({ length: pick([1, 2, 3, 4]) }, (): Call => {
      const [verb, binding, value] = [pick(VERBS), pick(["a", "b"]), pick(["x", "x", "y"])];
      return { verb, binding, value: verb === "poll" ? operations.at(value === "x" ? -1 : 0)! : value };
    });
    // Racing twins are what a platform's retries look like.
    if (random() < 0.3) calls.push(calls[0]!);
    const exchanges = await Promise.all(
      calls.map(async (call) => [call, await perform(market, id, wanted, call)] as const),
    );
    history.push(exchanges);
    const before = states;
    states = explain(states, exchanges);
    expect(states.length, `seed ${seed}: ${JSON.stringify({ before, batches: history.slice(-2) })}`).toBeGreaterThan(0);
    for (const [{ verb }, { code, operation }] of exchanges) {
      met.add(`${verb} ${code}`);
      if (operation && !verb.includes("bind")) operations = [...operations, operation].slice(-2);
    }
    await pause(pick([0, 0, 50, 600]));
  }
  const last = await market.remove(instancePath(id), wanted);
  if (last.status !== 410) expect(await market.finish(instancePath(id), last)).toEqual({ state: "gone" });
}

test("concurrent calls to two replicas get answers that some order of them explains", {
  timeout: 60_000 * SEEDS,
}, async ({ market }) => {
  await market.open({ replicas: 2 });
  const [met, seeds] = [new Set<string>(), Array.from({ length: SEEDS }, (_, index) => index + 1)];
  const lane = async () => {
    for (let seed = seeds.shift(); seed; seed = seeds.shift()) await play(market, seed, met);
  };
  await Promise.all(Array.from({ length: 6 }, lane));

  const busy = "422 ConcurrencyError";
  const table = {
    provision: [200, 202, 409],
    update: [202, busy],
    deprovision: [202],
    bind: [200, 201, 202, 404, 409, busy],
    unbind: [200, 202, 410],
  };
  expect(
    Object.entries(table)
      .flatMap(([verb, codes]) => codes.map((code) => `${verb} ${code}`))
      .filter((cell) => !met.has(cell)),
  ).toEqual([]);
  await market.expectNothingLeft();
});
