import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { type JsonObject, stringAt } from "../../src/core/primitives/json.js";
import { pause } from "../../src/io/http/abort.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { type Measurement, median, PAWL, requestsDuring } from "./measure.js";

const SERVICES = fileURLToPath(new URL("../../examples/services", import.meta.url));
const OFFER = { service_id: "0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e01", plan_id: "0b9d6a0e-6f0f-4a5c-9a55-3c1f5d1b7e02" };
const HEADERS = { authorization: `Basic ${btoa("bench:bench")}`, "x-broker-api-version": "2.17" };
const [FEW, MANY] = [10, 1000];
const [WARM_UPS, ROUNDS] = [10, 41];
const PROVISIONS_AT_ONCE = 20;
const CALM_DOWN_MS = 20_000;
/** What the machine's noise may add to a median. */
const MAX_GROWTH = 1.25;

interface Side {
  auditLog: string;
  call: (method: string, path: string, body?: JsonObject) => Promise<unknown>;
  stop: () => Promise<void>;
}

/** A broker on a sandbox of its own. */
async function startSide(): Promise<Side> {
  const sandbox = await startSandbox({ audit: true });
  const auth = join(sandbox.directory, "auth");
  writeFileSync(auth, "bench:bench");
  const flags = [
    `--services=${SERVICES}`,
    `--auth-file=${auth}`,
    "--listen=127.0.0.1:0",
    "--settle=0",
    "--sweep-every=0",
  ];
  const broker = spawn(process.execPath, [PAWL, "broker", "run", ...flags, "--kubeconfig", sandbox.kubeconfig]);
  const first = await new Promise<string>((resolve) => createInterface(broker.stderr).once("line", resolve));
  const url = stringAt(JSON.parse(first), "url");
  return {
    auditLog: sandbox.auditLog ?? "",
    async call(method, path, body) {
      const response = await fetch(`${url}/v2/service_instances/${path}`, {
        method,
        headers: HEADERS,
        body: JSON.stringify(body),
      });
      if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
      return response.json();
    },
    async stop() {
      broker.kill("SIGKILL");
      await sandbox.stop();
    },
  };
}

async function finish({ call }: Side, path: string): Promise<void> {
  for (; ; await pause(300)) {
    const answer = await call("GET", `${path}/last_operation`);
    if (stringAt(answer, "state") === "succeeded") return;
    if (stringAt(answer, "state") === "failed") throw new Error(`${path}: ${stringAt(answer, "description")}`);
  }
}

async function provision(side: Side, count: number): Promise<void> {
  let next = 0;
  const lane = async (): Promise<void> => {
    for (let id = next++; id < count; id = next++) {
      await side.call("PUT", `${id}?accepts_incomplete=true`, { ...OFFER, organization_guid: "o", space_guid: "s" });
      await finish(side, String(id));
    }
  };
  await Promise.all(Array.from({ length: PROVISIONS_AT_ONCE }, lane));
}

/** Gives milliseconds and requests. */
async function cost(side: Side, work: () => Promise<unknown>): Promise<[number, number]> {
  let milliseconds = 0;
  const requests = await requestsDuring(side.auditLog, async () => {
    const startedAt = performance.now();
    await work();
    milliseconds = performance.now() - startedAt;
    // A Lease is freed after the answer.
    await pause(100);
  });
  return [milliseconds, requests];
}

const CALLS: Record<string, (side: Side, round: number) => Promise<unknown>> = {
  "a bind, with its Job": ({ call }, round) => call("PUT", `${round % FEW}/service_bindings/${round}`, OFFER),
  "a poll": ({ call }, round) => call("GET", `${round % FEW}/last_operation`),
};

/** The example PostgreSQL service, with 10 instances in one sandbox and 1,000 in another, asked in turns. */
export async function brokerLoad([many = String(MANY)]: readonly string[]): Promise<Measurement> {
  const sides = await Promise.all([startSide(), startSide()]);
  try {
    await Promise.all([provision(sides[0], FEW), provision(sides[1], Number(many))]);
    await pause(CALM_DOWN_MS);
    const lines: string[] = [];
    let meetsTarget = true;
    for (const [name, call] of Object.entries(CALLS)) {
      const samples = sides.map((): [number, number][] => []);
      for (let round = 0; round < WARM_UPS + ROUNDS; round++)
        for (const [index, side] of sides.entries()) samples[index]?.push(await cost(side, () => call(side, round)));
      const medians = (column: 0 | 1): number[] =>
        samples.map((list) => median(list.slice(WARM_UPS).map((sample) => sample[column])));
      const [[fewMs = NaN, manyMs = NaN], [fewRequests = NaN, manyRequests = NaN]] = [medians(0), medians(1)];
      meetsTarget &&= manyMs / fewMs <= MAX_GROWTH && manyRequests <= fewRequests;
      lines.push(
        `${name}: ${fewMs.toFixed(1)} ms and ${fewRequests} requests with ${FEW} instances; ${manyMs.toFixed(1)} ms (${(manyMs / fewMs).toFixed(2)} times) and ${manyRequests} with ${many}`,
      );
    }
    return { summary: lines.join("\n"), meetsTarget };
  } finally {
    await Promise.all(sides.map(({ stop }) => stop()));
  }
}
