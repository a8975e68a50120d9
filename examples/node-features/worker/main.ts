// Runs on each node, and keeps the node's FeatureReport current. Every copy works, so there is no election.
import { type Context, type KubeObject, ownedBy, pause, runOperator } from "pawl/operator";
import { REPORT } from "../api.js";
import { WORKER, WORKER_PERMISSIONS } from "../operator/workers.js";
import { readFeatures } from "./sources.js";

const LOOK_EVERY_MS = 2000;
/** An unchanged report is written again now and then, in case it was deleted. */
const LOOKS_PER_WRITE = 150;

const { NODE_NAME: node = "", SOURCES: sources = "", OWNER: ownerJson = "" } = process.env;
const owner = JSON.parse(ownerJson) as KubeObject;

async function keepReporting({ cluster, signal, log }: Context): Promise<void> {
  let reported = "";
  for (let looks = 0; ; looks++) {
    const features = readFeatures(sources.split(","));
    if (JSON.stringify(features) !== reported || looks % LOOKS_PER_WRITE === 0) {
      const report = { ...REPORT, metadata: { name: `${owner.metadata.name}.${node}` }, spec: { node, features } };
      await cluster.apply(ownedBy(owner, report), { force: true });
      log.info("Reported", { node, features: Object.keys(features).length });
      reported = JSON.stringify(features);
    }
    await pause(LOOK_EVERY_MS, signal);
  }
}

await runOperator({ name: WORKER, permissions: WORKER_PERMISSIONS, election: false, tasks: [keepReporting] });
