import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SANDBOX_MARKER } from "../../src/core/k8s/sandbox-marker.js";
import { InputError, messageOf } from "../../src/core/primitives/errors.js";
import { type Cluster, connect } from "../../src/engine/index.js";
import { TestRegistry } from "../../test/support/registry.js";
import { withController } from "../controller-process.js";
import { census, changesSince } from "./census.js";
import type { Edge } from "./edges.js";
import { type Job, runInLanes } from "./lanes.js";
import { claimsOf, openScene, type Scene } from "./scene.js";
import { SubscriptionTrial } from "./subscription-trial.js";
import { Tally } from "./tally.js";
import { Trial } from "./trial.js";

export interface RunOptions {
  kubeconfig: string;
  /** How many edges run at once. */
  lanes: number;
  /** Goes through the OLM controller, and not through the engine alone. */
  subscriptions?: boolean;
  log: (line: string) => void;
}

async function withCluster(kubeconfig: string, work: (cluster: Cluster) => Promise<void>): Promise<void> {
  const cluster = await connect({ kubeconfig });
  try {
    await work(cluster);
  } finally {
    cluster.close();
  }
}

type Attempt = (cluster: Cluster, edge: Edge, scene: Scene) => Promise<void>;

async function tryAll(
  edges: readonly Edge[],
  tally: Tally,
  { kubeconfig, lanes, log }: RunOptions,
  attempt: Attempt,
): Promise<void> {
  let ended = 0;
  const tryOne = async (edge: Edge, scene: Scene): Promise<void> => {
    const start = performance.now();
    await withCluster(kubeconfig, (cluster) => attempt(cluster, edge, scene));
    const seconds = Math.round((performance.now() - start) / 1000);
    const missed = tally.results.filter((result) => result.edge === edge.name && result.misses.length > 0);
    const misses = missed.map(({ stage, misses: [first] }) => `\n  MISS: ${stage}: ${first}`);
    log(`[${++ended}/${edges.length}] ${edge.name} (${seconds} s)${misses.join("")}`);
  };
  const jobs: Job[] = [];
  for (const edge of edges) {
    try {
      const scene = await openScene(edge);
      jobs.push({ claims: claimsOf(scene), run: () => tryOne(edge, scene) });
    } catch (error) {
      tally.results.push({ edge: edge.name, stage: "install", misses: [messageOf(error)] });
    }
  }
  await runInLanes(jobs, lanes);
}

async function tryBySubscription(
  cluster: Cluster,
  edges: readonly Edge[],
  tally: Tally,
  options: RunOptions,
): Promise<void> {
  const [registry, cache] = await Promise.all([TestRegistry.start(), mkdtemp(join(tmpdir(), "pawl-corpus-cache-"))]);
  const attempt: Attempt = (own, edge, scene) => new SubscriptionTrial(own, edge, scene, registry).run(tally);
  try {
    await withController(cluster, options.kubeconfig, () => tryAll(edges, tally, options, attempt), {
      PAWL_CACHE_DIR: cache,
    });
  } finally {
    await Promise.all([registry.stop(), rm(cache, { recursive: true, force: true })]);
  }
}

/** Tries the edges in a sandbox that nothing else uses. */
export async function runCorpus(edges: readonly Edge[], options: RunOptions): Promise<Tally> {
  const tally = new Tally();
  await withCluster(options.kubeconfig, async (cluster) => {
    if (!(await cluster.get(SANDBOX_MARKER))) {
      throw new InputError(
        `${cluster.server} is not a pawl sandbox: it would pull the bundles' images, run them and call their webhooks`,
      );
    }
    if (options.subscriptions) return tryBySubscription(cluster, edges, tally, options);
    const before = await census(cluster);
    await tryAll(edges, tally, options, (own, edge, scene) => new Trial(own, edge, scene, tally).run());
    tally.results.push({ edge: "all edges", stage: "census", misses: await changesSince(cluster, before) });
  });
  return tally;
}
