import type { KubeObject } from "../../core/k8s/object.js";
import { ClusterAccessError } from "../../core/primitives/index.js";
import { ApiError } from "./api-error.js";
import type { CallOptions, Cluster } from "./cluster.js";

export interface LogOptions extends CallOptions {
  container: string;
  /** The last so many lines. */
  tailLines: number;
  /** The log of the container's run before this one. */
  previous?: boolean;
}

const MAX_BYTES = 16 * 2 ** 20;
const ANSWER_WITHIN_MS = 10_000;

/** A container's log, or why it cannot be had: the caller may not read it, the node is away, or nothing has run. */
export async function readPodLog(
  cluster: Cluster,
  { metadata: { namespace, name } }: KubeObject,
  { container, tailLines, previous, signal }: LogOptions,
): Promise<{ text: string } | { why: string }> {
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/log`;
  const query = {
    container,
    tailLines: String(tailLines),
    limitBytes: String(MAX_BYTES),
    previous: previous ? "true" : undefined,
  };
  try {
    const { body } = await cluster.request({
      method: "GET",
      path,
      query,
      accept: "*/*",
      retry: false,
      timeoutMs: ANSWER_WITHIN_MS,
      signal,
    });
    return { text: typeof body === "string" ? body : "" };
  } catch (error) {
    // The API server relays the node's silence, and its 401.
    if (error instanceof ApiError || error instanceof ClusterAccessError) return { why: error.message };
    throw error;
  }
}
