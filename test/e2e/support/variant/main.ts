// node-features with the faults that tests ask for in `KNOBS`, and a record of its work.
import { writeFileSync } from "node:fs";
import { connect, HEALTH_PORT, jsonLog, operate, pause, type Task } from "pawl/operator";
import { candidateIdentity } from "../../../../src/operator/election.js";
import { type Knobs, READY_FILE, variantOf } from "./definition.js";
import { becomeLeader } from "./leader-for-life.js";
import { recordWork } from "./work-record.js";

const version = process.env.VERSION === "1.0.0" ? "1.0.0" : "2.0.0";
const knobs: Knobs = JSON.parse(process.env.KNOBS ?? "{}");
const { lock = "for-life", startDelaySeconds = 0, stopDelaySeconds = 0, broken } = knobs;
const worker = { pod: process.env.POD_NAME ?? "", startedAt: Date.now(), version };
const log = jsonLog();

function crash(): never {
  log.error("This version is broken");
  process.exit(1);
}

const stopping = new AbortController();
let isOperating = false;
process.on("SIGTERM", () => {
  if (!isOperating) process.exit(0);
  setTimeout(() => stopping.abort(), stopDelaySeconds * 1000);
});

await pause(startDelaySeconds * 1000);
if (broken === "crash") crash();
const cluster = await connect();
if (lock === "for-life") await becomeLeader(cluster, worker.pod, log.with({ logger: "leader" }));
if (broken === "crash-as-leader" && lock === "for-life") crash();
if (broken !== "never-ready") writeFileSync(READY_FILE, "");

const work: Task = (context) => (broken === "crash-as-leader" ? crash() : recordWork(context, worker));
isOperating = true;
await operate(variantOf(version, knobs, broken === "never-ready" ? [] : [work]), {
  cluster,
  log,
  signal: stopping.signal,
  identity: candidateIdentity(worker.pod),
  listen: { port: HEALTH_PORT },
  whyUnready: () => (broken === "never-ready" ? "this version is broken" : undefined),
});
process.exit(0);
