import {
  APPLY,
  allow,
  type Context,
  controller,
  controllerOf,
  type KubeObject,
  kinds,
  markNotReady,
  type NewCondition,
  numberAt,
  type Operator,
  READ,
  setConditions,
} from "pawl/operator";
import { GROUP } from "../../packaging/crd.js";
import { DISCOVERY, type Discovery, REPORT, type Report, type Version } from "../api.js";
import { NODES, setLabels } from "./labels.js";
import { workersOf } from "./workers.js";

function readiness(workers: KubeObject, labelledNodes: number): NewCondition {
  const count = (field: string): number => numberAt(workers, "status", field) ?? 0;
  const wanted = count("desiredNumberScheduled");
  const done = Math.min(count("updatedNumberScheduled"), count("numberAvailable"), labelledNodes);
  const message = `${done} of ${wanted} nodes are labelled by a current worker`;
  return count("observedGeneration") === workers.metadata.generation && done === wanted
    ? { type: "Ready", status: "True", reason: "Labelled", message }
    : { type: "Ready", status: "False", reason: "RollingOut", message };
}

async function reconcile(discovery: Discovery, { cluster, informer }: Context, version: Version): Promise<void> {
  const { object: workers } = await cluster.apply(workersOf(discovery, version), { force: true });

  // Reports and nodes come from informers. If a copy is behind, its update brings another reconcile.
  const reports = await informer<Report>(REPORT).list();
  const own = reports.filter((report) => controllerOf(report)?.uid === discovery.metadata.uid);
  const featuresByNode = new Map(own.map(({ spec }) => [spec.node, spec.features ?? {}]));
  let labelledNodes = 0;
  for (const node of await informer(NODES).list()) {
    const features = featuresByNode.get(node.metadata.name);
    await setLabels(cluster, discovery, node, features ?? {});
    if (features) labelledNodes++;
  }
  await setConditions(cluster, discovery, [readiness(workers, labelledNodes)], { labelledNodes });
}

/** The garbage collector removes the workers and reports, but a label has no owner. */
async function cleanUp(discovery: Discovery, { cluster }: Context): Promise<void> {
  // There is no later turn, so this reads from the server.
  for await (const node of cluster.list(NODES, { metadataOnly: true })) await setLabels(cluster, discovery, node, {});
}

export function operatorOf(version: Version): Operator {
  return {
    name: "node-features-operator",
    permissions: {
      watched: [
        allow([...READ, "update"], GROUP, "featurediscoveries"),
        allow(["update"], GROUP, "featurediscoveries/status"),
        allow(READ, GROUP, "featurereports"),
        allow([...READ, ...APPLY], "apps", "daemonsets"),
      ],
      cluster: [allow([...READ, "patch"], "", "nodes")],
    },
    tasks: [
      controller<Discovery>({
        resource: DISCOVERY,
        owns: [kinds.DAEMON_SET, REPORT],
        watches: [{ selection: NODES }],
        reconcile: (discovery, context) => reconcile(discovery, context, version),
        finalizer: { name: `${GROUP}/labels`, cleanUp },
        onFailure: markNotReady,
      }),
    ],
  };
}
