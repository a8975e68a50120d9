import { problemOf } from "../../core/health/cluster-operator.js";
import { conditionIn, conditionOf } from "../../core/k8s/conditions.js";
import { CLUSTER_OPERATOR, CLUSTER_VERSION } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../../core/k8s/object.js";
import { listed, messageOf, TimeoutError } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import { CLUSTER_VERSION_NAME, type VersionStatus, versionStatusOf } from "../../core/release/cluster-version.js";
import type { Finished, Progress, Wait } from "../../core/release/events.js";
import { linkSignals, pause } from "../../io/http/abort.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { Informer } from "../../io/runtime/informer.js";
import { conclude } from "./execute.js";
import { failureMessage } from "./messages.js";
import { type OperationOptions, withDeadline } from "./operation.js";

export type ClusterVersionWaitOptions = Pick<OperationOptions, "timeoutMs" | "onEvent" | "onNotice" | "signal">;

/** As long as OpenShift's installer waits. */
const TIMEOUT_MS = 40 * 60_000;
/** What the watches have brought is looked at this often, which costs no request. */
const LOOK_MS = 100;

/** The conditions that hold a version up, each with the status in which it does. */
const OBSTACLES = { Invalid: "True", ReleaseAccepted: "False", Failing: "True" };

function obstaclesIn(status: VersionStatus): string[] {
  return Object.entries(OBSTACLES).flatMap(([type, bad]) => {
    const condition = conditionIn(status, type);
    return condition?.status === bad ? `${type} is ${bad}: ${condition.message || condition.reason}` : [];
  });
}

/** Until then the status speaks of an earlier target. */
function isChecked(clusterVersion: KubeObject): boolean {
  return (versionStatusOf(clusterVersion).observedGeneration ?? 0) >= (clusterVersion.metadata.generation ?? 0);
}

function isApplied(clusterVersion: KubeObject): boolean {
  const status = versionStatusOf(clusterVersion);
  return (
    status.history[0]?.state === "Completed" &&
    conditionIn(status, "Available")?.status === "True" &&
    conditionIn(status, "Progressing")?.status === "False" &&
    obstaclesIn(status).length === 0
  );
}

function ailing(operators: readonly KubeObject[]): Wait[] {
  return operators
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .flatMap((operator) => {
      const reason = problemOf(operator);
      return reason ? { object: refOf(operator), reason } : [];
    });
}

class VersionWatch {
  readonly #options: ClusterVersionWaitOptions;
  #version: KubeObject | undefined;
  #operators: KubeObject[] = [];
  #shown: Progress | undefined;
  #standing: string[] = [];

  constructor(options: ClusterVersionWaitOptions) {
    this.#options = options;
  }

  async follow(cluster: Cluster, deadline: AbortSignal): Promise<Finished> {
    // Only a cluster that has answered once is waited for.
    await cluster.version({ signal: deadline });
    const end = new AbortController();
    const { signal, unlink } = linkSignals(deadline, end.signal);
    const versions = new Informer(cluster, {
      ...CLUSTER_VERSION,
      fieldSelector: `metadata.name=${CLUSTER_VERSION_NAME}`,
    });
    const operators = new Informer(cluster, CLUSTER_OPERATOR);
    for (const informer of [versions, operators]) void informer.run(signal);
    try {
      for (let refusals = 0; ; await pause(LOOK_MS, signal)) {
        try {
          [[this.#version], this.#operators] = await Promise.all([versions.list(signal), operators.list(signal)]);
          refusals = 0;
        } catch (error) {
          signal.throwIfAborted();
          // A server that has just started refuses for a moment, until it has read its roles.
          if (hasStatus(error, 403) && (!this.#version || ++refusals * LOOK_MS > 60_000)) throw error;
          this.#say([`Cannot read the cluster version for now: ${messageOf(error)}`]);
          continue;
        }
        const finished = this.#look();
        if (finished) return finished;
      }
    } finally {
      end.abort();
      unlink();
    }
  }

  timedOut({ message }: TimeoutError): Finished {
    const status = this.#version && versionStatusOf(this.#version);
    const problems = ailing(this.#operators);
    const others = (status?.stuckManifests ?? []).filter(
      ({ object }) => !problems.some((problem) => keyOf(problem.object) === keyOf(object)),
    );
    const named = problems.map(({ object, reason }) => `${object.name}: ${reason}`);
    const sentences = [
      failureMessage([], message),
      ...(status ? [conditionIn(status, "Progressing")?.message] : []),
      ...this.#standing.filter((line) => problems.length === 0 || !line.startsWith("Failing")),
      ...(named.length > 0 ? [`Unavailable or degraded: ${listed(named, 10)}`] : []),
    ];
    const failures = [...problems, ...others.map(({ object, reason }) => ({ object, reason }))];
    return { outcome: "failed", message: `${[...new Set(sentences)].filter(Boolean).join(". ")}.`, failures };
  }

  /** Each line is said when it comes, and not again while it stands. */
  #say(lines: string[]): void {
    for (const line of lines) if (!this.#standing.includes(line)) this.#options.onNotice?.(line);
    this.#standing = lines;
  }

  #look(): Finished | undefined {
    const version = this.#version;
    if (!version || !isChecked(version)) {
      this.#say([
        version
          ? "The controller has not yet read the spec"
          : `There is no ClusterVersion "${CLUSTER_VERSION_NAME}" yet`,
      ]);
      return undefined;
    }
    const status = versionStatusOf(version);
    const unavailable = ailing(this.#operators.filter((operator) => !conditionOf(operator, "Available", "True")));
    const isDone = isApplied(version) && unavailable.length === 0;
    const isUnderWay = status.history[0]?.state === "Partial";
    const progressing = conditionIn(status, "Progressing");
    // OpenShift's own operator, and its CRD, keep no count but the one in the message. Nor has a change of capabilities one.
    const isUncounted = isUnderWay ? !status.progress : progressing?.status === "True";
    const message = isUncounted ? progressing?.message : undefined;
    const late = isApplied(version)
      ? unavailable.map(({ object, reason }) => `Waiting on ${object.name}: ${reason}`)
      : [];
    this.#say([...(message ? [message] : []), ...obstaclesIn(status), ...late]);
    if (isUnderWay || isDone) this.#showCount(status);
    if (!isDone) return undefined;
    return {
      outcome: "succeeded",
      message: `Cluster version is ${status.history[0]?.version}, and every operator is available.`,
    };
  }

  #showCount({ progress: count, history, stuckManifests = [] }: VersionStatus): void {
    if (!count || !history[0]) return;
    const operation = history.slice(1).some(({ state }) => state === "Completed") ? "upgrade" : "install";
    const waitingOn = stuckManifests.map(({ object, reason }) => ({ object, reason }));
    const progress: Progress = { operation, version: history[0].version, ...count, waitingOn };
    if (!jsonEqual(progress, this.#shown)) this.#options.onEvent?.({ type: "progress", ...progress });
    this.#shown = progress;
  }
}

/** Waits until the ClusterVersion's target is applied and every ClusterOperator is available. It only reads. */
export async function waitForClusterVersion(
  cluster: Cluster,
  options: ClusterVersionWaitOptions = {},
): Promise<Finished> {
  const watch = new VersionWatch(options);
  const { timeoutMs = TIMEOUT_MS, signal } = options;
  const finished = await withDeadline({ timeoutMs, signal }, (deadline) => watch.follow(cluster, deadline)).catch(
    (error: unknown) => {
      if (error instanceof TimeoutError) return watch.timedOut(error);
      throw error;
    },
  );
  return conclude({ finished }, options);
}
