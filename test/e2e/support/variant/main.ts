// node-features with the faults that tests ask for in `KNOBS`, and a record of its work.
import { existsSync, writeFileSync } from "node:fs";
import { connect, HEALTH_PORT, jsonLog, operate, pause } from "pawl/operator";
import { candidateIdentity } from "../../../../src/io/runtime/election.js";
import { type Knobs, READY_FILE, variantOf } from "./definition.js";
import { becomeLeader } from "./leader-for-life.js";
import { recordWork } from "./work-record.js";

const version = process.env.VERSION === "1.0.0" ? "1.0.0" : "2.0.0";
const knobs: Knobs = JSON.parse(process.env.KNOBS ?? "{}");
const { lock = "for-life", startDelaySeconds = 0, stopDelaySeconds = 0, broken } = knobs;
const worker = { pod: process.env.POD_NAME ?? "", startedAt: Date.now(), version };
const log = jsonLog();
const stopping = new AbortController();
const { signal } = stopping;

function crash(): never {
  log.error("This version is broken");
  process.exit(1);
}

function markReady(): void {
  if (broken !== "never-ready" && !existsSync(READY_FILE)) writeFileSync(READY_FILE, "");
}

async function lead(context: Parameters<typeof recordWork>[0]): Promise<void> {
  if (broken === "crash-as-leader") crash();
  await recordWork(context, worker, markReady);
}

let isOperating = false;
process.on("SIGTERM", () => {
  if (!isOperating) process.exit(0);
  setTimeout(() => stopping.abort(), stopDelaySeconds * 1000);
});

await pause(startDelaySeconds * 1000);
if (broken === "crash") crash();
const cluster = await connect();
if (lock === "for-life") await becomeLeader(cluster, worker.pod, log.with({ logger: "leader" }));
else markReady();

isOperating = true;
await Promise.all([
  // The record starts with the lock and before readiness, so that it misses no overlap.
  lock === "for-life" && lead({ cluster, namespace: cluster.namespace, signal, log }),
  operate(variantOf(version, knobs, lock === "lease" ? [lead] : []), {
    cluster,
    log,
    signal,
    identity: candidateIdentity(worker.pod),
    listen: { port: HEALTH_PORT },
    whyUnready: () => (existsSync(READY_FILE) ? undefined : "not ready"),
  }),
]);
process.exit(0);
