import type { VersionStatus } from "../../../core/release/cluster-version.js";
import { withCondition } from "../../../io/runtime/conditions.js";
import { FetchError, fetchBytes, webUrlOf } from "./fetch.js";
import { GraphError, newestFirst, type Updates, updatesIn } from "./graph.js";
import { prometheusQuery, recommendationFor } from "./risks.js";
import type { VersionSpec } from "./spec.js";
import { withConditions } from "./status.js";

const MAX_GRAPH_BYTES = 64 << 20;
/** Node's names for processors, where Go's differ. */
const ARCHITECTURES: Readonly<Record<string, string>> = { x64: "amd64", ppc64: "ppc64le" };

/** There is no default upstream, so that a cluster tells nobody its ID unasked. */
async function askGraph(spec: VersionSpec, version: string | undefined, signal: AbortSignal): Promise<Updates> {
  const { upstream, channel, clusterId } = spec;
  if (!upstream) throw new GraphError("NoUpstream", "spec.upstream names no update graph");
  if (!channel) throw new GraphError("NoChannel", "spec.channel names no channel");
  if (!version) throw new GraphError("NoCurrentVersion", "the cluster has no version yet");
  const url = webUrlOf(upstream);
  if (!url) throw new GraphError("InvalidURI", "spec.upstream is not an http or https URL");
  const query = { arch: ARCHITECTURES[process.arch] ?? process.arch, channel, id: clusterId, version };
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, value);
  try {
    const bytes = await fetchBytes(url, { accept: "application/json", mostBytes: MAX_GRAPH_BYTES, signal });
    return updatesIn(JSON.parse(bytes.toString()), version, channel);
  } catch (error) {
    if (error instanceof SyntaxError) throw new GraphError("ResponseInvalid", "the update graph is not JSON");
    if (!(error instanceof FetchError)) throw error;
    const reason = error.status === undefined ? "RemoteFailed" : "ResponseFailed";
    throw new GraphError(reason, `cannot read the update graph at ${error.message}`);
  }
}

type Edit = (status: VersionStatus, now: Date) => VersionStatus;

/** Asks the graph where `version` can go, and gives the change that puts the answer into the status. */
export async function retrieveUpdates(
  spec: VersionSpec,
  version: string | undefined,
  { prometheus, signal }: { prometheus: URL | undefined; signal: AbortSignal },
): Promise<Edit> {
  const type = "RetrievedUpdates";
  let updates: Updates;
  try {
    updates = await askGraph(spec, version, signal);
  } catch (error) {
    if (!(error instanceof GraphError)) throw error;
    const { reason, message } = error;
    const none = { availableUpdates: undefined, conditionalUpdates: undefined };
    return (status, now) => withConditions({ ...status, ...none }, [{ type, status: "False", reason, message }], now);
  }
  const query = prometheusQuery(prometheus, signal);
  const evaluated = await Promise.all(
    updates.conditional.map(async (update) => ({ ...update, verdict: await recommendationFor(update.risks, query) })),
  );
  const harmless = evaluated.filter(({ verdict }) => verdict.status === "True").map(({ release }) => release);
  return (status, now) => {
    const conditionalUpdates = evaluated.map(({ release, risks, verdict }) => {
      const before = status.conditionalUpdates?.find((update) => update.release.image === release.image);
      return { release, risks, conditions: withCondition(before?.conditions ?? [], verdict, now) };
    });
    const availableUpdates = [...updates.plain, ...harmless].sort(newestFirst);
    const { url = status.desired?.url, channels = status.desired?.channels } = updates.current;
    const desired = status.desired && { ...status.desired, url, channels };
    const retrieved = { ...status, desired, availableUpdates, conditionalUpdates };
    return withConditions(retrieved, [{ type, status: "True", reason: "AsExpected" }], now);
  };
}
