import { compareSemver, groupBy, PawlError, parseSemver } from "../../../core/primitives/index.js";
import { isList, listAt, objectsAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import type { ReleaseRef, Risk } from "../../../core/release/cluster-version.js";
import { CHANNELS_KEY, commaList } from "../../../inputs/sources/payload/metadata.js";

/** `reason` is that of the condition `RetrievedUpdates`. */
export class GraphError extends PawlError {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

export interface Updates {
  /** The graph's own word on the running version. */
  current: ReleaseRef;
  /** Newest first, as are the others. */
  plain: ReleaseRef[];
  conditional: { release: ReleaseRef; risks: Risk[] }[];
}

const invalid = (message: string): GraphError => new GraphError("ResponseInvalid", `the update graph ${message}`);

function releaseOf(node: unknown, index: number): ReleaseRef {
  const [version = "", image] = [stringAt(node, "version"), stringAt(node, "payload")];
  if (!parseSemver(version) || !image) throw invalid(`has no semantic version or no payload in nodes[${index}]`);
  const channels = commaList(stringAt(node, "metadata", CHANNELS_KEY));
  return {
    version,
    image,
    url: stringAt(node, "metadata", "url"),
    channels: channels.length > 0 ? channels : undefined,
  };
}

function riskOf(risk: unknown): Risk {
  const matchingRules = objectsAt(risk, "matchingRules").map((rule) => {
    const promql = stringAt(rule, "promql", "promql");
    return { type: stringAt(rule, "type") ?? "", promql: promql === undefined ? undefined : { promql } };
  });
  const [name = "", url = "", message = ""] = ["name", "url", "message"].map((field) => stringAt(risk, field));
  return { name, url, message, matchingRules };
}

export function newestFirst(a: ReleaseRef, b: ReleaseRef): number {
  const [left, right] = [parseSemver(a.version), parseSemver(b.version)];
  return left && right ? compareSemver(right, left) : 0;
}

/** The edges that leave `version`. A conditional edge overrules a plain one. */
export function updatesIn(graph: unknown, version: string, channel: string): Updates {
  if (!isList(valueAt(graph, "nodes"))) throw invalid("has no list of nodes");
  const nodes = listAt(graph, "nodes").map(releaseOf);
  const current = nodes.find((node) => node.version === version);
  if (!current) throw new GraphError("VersionNotFound", `the channel ${channel} does not have the version ${version}`);
  const plain = listAt(graph, "edges").flatMap((edge, index) => {
    const [from, to] = isList(edge) ? edge.map((end) => (typeof end === "number" ? nodes[end] : undefined)) : [];
    if (!from || !to) throw invalid(`names no two of its nodes in edges[${index}]`);
    return from === current ? to : [];
  });
  const risky = objectsAt(graph, "conditionalEdges").flatMap((group, index) =>
    objectsAt(group, "edges")
      .filter(({ from }) => from === version)
      .map(({ to }) => {
        const release = nodes.find((node) => node.version === to);
        if (!release) throw invalid(`names a version that is no node in conditionalEdges[${index}]`);
        return { release, risks: objectsAt(group, "risks").map(riskOf) };
      }),
  );
  const byRelease = groupBy(risky, ({ release }) => release);
  return {
    current,
    plain: [...new Set(plain)].filter((release) => !byRelease.has(release)).sort(newestFirst),
    conditional: [...byRelease]
      .map(([release, edges]) => ({ release, risks: edges.flatMap(({ risks }) => risks) }))
      .sort((a, b) => newestFirst(a.release, b.release)),
  };
}
