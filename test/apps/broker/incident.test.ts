import { describe, expect } from "vitest";
import { pause } from "../../../src/io/http/abort.js";
import { ASYNC, bindingPath, instancePath, type Market, type Offer, offer, seeded, test } from "./market.js";
import type { Reply } from "./replica.js";
import { EXAMPLES, POSTGRESQL } from "./services.js";

const BINDINGS = Array.from({ length: 50 }, (_, index) => `binding-${index}`);
const ROUNDS = Number(process.env.PAWL_TEST_QUICK_ROUNDS ?? 20);
/** A round with Jobs makes 100 of them. */
const ROUNDS_WITH_JOBS = Number(process.env.PAWL_TEST_ROUNDS ?? 1);

/** A repeat after a replica's death may find the work done. */
async function settled(market: Market, path: string, reply: Reply, ...done: number[]) {
  if (reply.status !== 202) return expect([path, reply.status]).toEqual([path, expect.toBeOneOf(done)]);
  expect(await market.finish(path, reply)).toMatchObject({ state: done.includes(410) ? "gone" : "succeeded" });
}

async function round(market: Market, id: string, wanted: Offer, disturb: () => Promise<void>) {
  await settled(market, instancePath(id), await market.provision(id, wanted, { context: {} }), 200);
  await Promise.all(
    BINDINGS.map(async (name) =>
      settled(market, bindingPath(id, name), await market.bind(id, name, wanted, ASYNC), 200, 201),
    ),
  );
  const disturbed = disturb();
  const paths = BINDINGS.map((name) => bindingPath(id, name));
  await Promise.all(paths.map(async (path) => settled(market, path, await market.remove(path, wanted), 200, 410)));
  await settled(market, instancePath(id), await market.remove(instancePath(id), wanted), 410);
  await disturbed;
}

/** Once in each round, some time after its unbinds have begun, a replica is killed and started again. */
function killer(market: Market, withinMs: number): () => Promise<void> {
  const random = seeded(1576728);
  let last = Promise.resolve();
  return async () => {
    const [delay, index] = [random() ** 2 * withinMs, Math.floor(random() * 2)];
    await pause(delay);
    await (last = last.then(() => market.kill(index)).then(() => market.start(index)));
  };
}

async function rounds(market: Market, count: number, lanes: number, wanted: Offer, disturb = async () => {}) {
  const ids = Array.from({ length: count }, (_, index) => `round-${index}`);
  const lane = async () => {
    for (let id = ids.shift(); id; id = ids.shift()) await round(market, id, wanted, disturb);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  await market.expectNothingLeft();
}

describe.concurrent("two replicas, 50 bindings deleted at once, and then the instance", () => {
  test(`in each of ${ROUNDS} rounds`, async ({ market }) => {
    await rounds(await market.open({ replicas: 2 }), ROUNDS, 5, offer("note"));
  });

  test(`in each of ${ROUNDS} rounds in which a replica is killed`, async ({ market }) => {
    await rounds(await market.open({ replicas: 2 }), ROUNDS, 10, offer("note"), killer(market, 3000));
  });

  test("with a Job for each bind and unbind, and a replica killed", { timeout: 300_000 * ROUNDS_WITH_JOBS }, async ({
    market,
  }) => {
    await market.open({ replicas: 2, services: EXAMPLES });
    await rounds(market, ROUNDS_WITH_JOBS, 2, POSTGRESQL, killer(market, 15_000));
  });

  test("a bind that races a deprovision wins or is refused, and leaves nothing", async ({ market }) => {
    await market.open({ replicas: 2 });
    const [random, statuses] = [seeded(4), new Set<number>()];
    for (const [index, wanted] of ["note", "pass", "note", "pass", "note", "pass"]
      .map((name) => offer(name))
      .entries()) {
      const id = `race-${index}`;
      await market.provisioned(id, wanted);
      const bind = async (name: string) => void statuses.add((await market.bind(id, name, wanted, ASYNC)).status);
      await bind("early");
      const binds = BINDINGS.slice(0, 12).map((name) => pause(random() * 150).then(() => bind(name)));
      await pause(random() * 100);
      await Promise.all([market.deprovisioned(id, wanted), ...binds]);
    }
    expect([...statuses].filter((status) => ![201, 202, 404, 422].includes(status))).toEqual([]);
    await market.expectNothingLeft();
  });
});
