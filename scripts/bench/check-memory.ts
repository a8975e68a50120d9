import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CRD } from "../../src/core/k8s/kinds.js";
import type { KubeObject } from "../../src/core/k8s/object.js";
import type { JsonObject } from "../../src/core/primitives/json.js";
import type { Cluster } from "../../src/io/kube/cluster.js";
import { connect } from "../../src/io/kube/connect.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { BARE_NODE, type Measurement, PAWL, runWithPeak } from "./measure.js";

const OBJECTS = 50_000;
const WRITERS = 16;
const MAX_MEGABYTES = 250;
const KILN = { apiVersion: "bench.pawl.dev/v1", kind: "Kiln" };
const TEXT = { type: "string" };

function crdOf(spec: JsonObject): KubeObject {
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", ...spec } } } };
  const versions = [{ name: "v1", served: true, storage: true, schema }];
  return {
    ...CRD,
    metadata: { name: "kilns.bench.pawl.dev" },
    spec: { group: "bench.pawl.dev", scope: "Namespaced", names: { kind: "Kiln", plural: "kilns" }, versions },
  };
}

const KEPT = {
  heat: { type: "integer" },
  shelves: { type: "array", items: { type: "object", properties: { name: TEXT, load: TEXT } } },
};
const BEFORE = crdOf({ properties: { ...KEPT, glaze: TEXT } });
/** Every object loses a field, and one in ten fails a CEL rule. */
const AFTER = crdOf({ properties: KEPT, "x-kubernetes-validations": [{ rule: "self.heat < 900" }] });

/** About 2 KB as the server returns it. */
function kiln(index: number): KubeObject {
  const shelves = Array.from({ length: 12 }, (_, shelf) => ({
    name: `shelf-${shelf}`,
    load: `${index}`.padEnd(100, "x"),
  }));
  const metadata = { name: `kiln-${index}`, namespace: "default" };
  return { ...KILN, metadata, spec: { heat: index % 1000, glaze: "ash", shelves } };
}

async function fill(cluster: Cluster): Promise<void> {
  await cluster.create(BEFORE);
  while (!(await cluster.discover({ refresh: true })).find(KILN)) await sleep(100);
  let next = 0;
  const write = async (): Promise<void> => {
    while (next < OBJECTS) await cluster.create(kiln(next++));
  };
  await Promise.all(Array.from({ length: WRITERS }, write));
}

/** Checks a CRD change against a sandbox that is full of its objects. */
export async function checkMemory(): Promise<Measurement> {
  const sandbox = await startSandbox();
  try {
    const cluster = await connect({ kubeconfig: sandbox.kubeconfig });
    await fill(cluster).finally(() => cluster.close());
    const source = join(sandbox.directory, "after.json");
    await writeFile(source, JSON.stringify(AFTER));
    const node = await runWithPeak(BARE_NODE);
    const run = await runWithPeak([PAWL, "check", source, "--kubeconfig", sandbox.kubeconfig, "-o", "json"]);
    const counts = [`"${OBJECTS} objects will lose fields`, `"${OBJECTS / 10} objects fail the new schema`];
    if (!counts.every((count) => run.stdout.includes(count)))
      throw new Error(`the check missed objects: ${run.stderr}`);
    const figures = `${run.megabytes.toFixed(0)} MB against ${node.megabytes.toFixed(0)} MB`;
    return {
      summary:
        `${OBJECTS} objects in ${(run.megabytes / node.megabytes).toFixed(1)} times the memory of node -e '' ` +
        `(${figures}) and ${(run.milliseconds / 1000).toFixed(1)} s; the target is ${MAX_MEGABYTES} MB`,
      meetsTarget: run.megabytes < MAX_MEGABYTES,
    };
  } finally {
    await sandbox.stop();
  }
}
