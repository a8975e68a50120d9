import { request } from "node:http";
import type { Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { messageOf, PawlError, withoutControlCodes } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { numberAt, objectAt, objectsAt, stringAt, stringsAt, valueAt } from "../../core/primitives/json.js";
import { pause, unlessAborted } from "../http/abort.js";
import { Container } from "./container.js";
import { PodNetwork } from "./pod-network.js";

/** A machine that runs a whole control plane beside the pod is slower than a node. */
const SHORTEST_TIMEOUT_MS = 5000;
/** Until a probe first succeeds, it is tried this often. That changes when a pod is ready, but not whether. */
const EAGER_PERIOD_MS = 500;

/** Longer output is left out whole, since a secret that was cut in two would not be recognised. */
const MAX_OUTPUT = 300;

export interface Probed {
  spec: JsonObject;
  container: Container;
  network: PodNetwork;
  /** Aborts when the container has ended. */
  signal: AbortSignal;
}

export interface ProbeListener {
  /** `failure` is absent once it is ready. */
  onReadiness(failure?: string): void;
  /** A kubelet would kill it now. */
  onDead(reason: string): void;
}

function portOf(action: unknown, spec: JsonObject): number {
  const named = objectsAt(spec, "ports").find(({ name }) => name !== undefined && name === valueAt(action, "port"));
  const port = Number(named?.containerPort ?? valueAt(action, "port"));
  if (!(Number.isInteger(port) && port > 0 && port < 65_536)) throw new PawlError("the container has no such port");
  return port;
}

function fetchStatus(socket: Socket, action: JsonObject, signal: AbortSignal): Promise<number> {
  const pairs = objectsAt(action, "httpHeaders").map(({ name, value }) => [String(name), String(value)] as const);
  const path = (stringAt(action, "path") ?? "").replace(/^\/?/, "/");
  // A kubelet does not verify a probed server either.
  const createConnection = (): Socket =>
    action.scheme === "HTTPS" ? connectTls({ socket, rejectUnauthorized: false }) : socket;
  return new Promise((resolve, reject) => {
    request({ path, headers: { "user-agent": "kube-probe", ...Object.fromEntries(pairs) }, createConnection, signal })
      .on("response", ({ statusCode = 0 }) => resolve(statusCode))
      .on("error", reject)
      .end();
  });
}

/** Rejects with the reason if it fails. A gRPC probe passes if its port is open. */
async function attempt(probe: JsonObject, { spec, container, network }: Probed, signal: AbortSignal): Promise<void> {
  if (probe.exec) {
    let output = "";
    const command = await container.exec(
      stringsAt(probe, "exec", "command"),
      (text) => (output += output.length > MAX_OUTPUT ? "" : text),
    );
    const status = await unlessAborted(command.ended, signal).finally(() => command.stop());
    if (status !== 0)
      throw new PawlError(
        `its command exited with status ${status}${output && output.length <= MAX_OUTPUT ? ` (${withoutControlCodes(output).trim()})` : ""}`,
      );
    return;
  }
  const http = objectAt(probe, "httpGet");
  const socket = (await network.connect(portOf(http ?? probe.tcpSocket ?? probe.grpc, spec))).on("error", () => {});
  const status = await Promise.resolve(http && fetchStatus(socket, http, signal)).finally(() => socket.destroy());
  if (status !== undefined && status >= 400) throw new PawlError(`it answered with status ${status}`);
}

/** Why the probe fails, if it does. */
function runProbe(probe: JsonObject, probed: Probed): Promise<string | undefined> {
  const timeout = AbortSignal.timeout(Math.max(SHORTEST_TIMEOUT_MS, millisecondsAt(probe, "timeoutSeconds", 1)));
  return attempt(probe, probed, timeout).then(
    () => undefined,
    (error: unknown) => (timeout.aborted ? "it did not answer in time" : messageOf(error)),
  );
}

function millisecondsAt(probe: JsonObject, field: string, byDefault: number): number {
  return (numberAt(probe, field) || byDefault) * 1000;
}

const periodOf = (probe: JsonObject): number => millisecondsAt(probe, "periodSeconds", 10);
const thresholdOf = (probe: JsonObject): number => numberAt(probe, "failureThreshold") || 3;

/** The last failure, if the probe has not succeeded after `limitMs`. */
async function awaitSuccess(
  probe: JsonObject,
  probed: Probed,
  limitMs: number,
  onFailure: (why: string) => void,
): Promise<string | undefined> {
  for (const deadline = performance.now() + limitMs; ; ) {
    await pause(EAGER_PERIOD_MS, probed.signal);
    const failure = await runProbe(probe, probed);
    if (failure === undefined || performance.now() > deadline) return failure;
    onFailure(failure);
  }
}

/** Resolves with the last failure, once as many have come in a row as the probe allows. */
async function awaitFailure(probe: JsonObject, probed: Probed): Promise<string> {
  for (let failures = 0; ; ) {
    await pause(periodOf(probe), probed.signal);
    const failure = await runProbe(probe, probed);
    failures = failure === undefined ? 0 : failures + 1;
    if (failure !== undefined && failures >= thresholdOf(probe)) return failure;
  }
}

/** Probes a container as a kubelet would. It rejects with the signal's reason when the container has ended. */
export async function watchProbes(probed: Probed, listener: ProbeListener): Promise<void> {
  const [startup, readiness, liveness] = ["startup", "readiness", "liveness"].map((kind) =>
    objectAt(probed.spec, `${kind}Probe`),
  );
  const delayOf = (probe: JsonObject): number => millisecondsAt(probe, "initialDelaySeconds", 0);
  if (startup) {
    const limitMs = delayOf(startup) + periodOf(startup) * thresholdOf(startup);
    const failure = await awaitSuccess(startup, probed, limitMs, (why) =>
      listener.onReadiness(`its startup probe fails: ${why}`),
    );
    if (failure !== undefined) return listener.onDead(`its startup probe failed: ${failure}`);
  }
  const followReadiness = async (probe: JsonObject): Promise<never> => {
    const onFailure = (why: string): void => listener.onReadiness(`its readiness probe fails: ${why}`);
    for (;;) {
      await awaitSuccess(probe, probed, Infinity, onFailure);
      listener.onReadiness();
      onFailure(await awaitFailure(probe, probed));
    }
  };
  const followLiveness = async (probe: JsonObject): Promise<void> => {
    await pause(delayOf(probe), probed.signal);
    listener.onDead(`its liveness probe failed: ${await awaitFailure(probe, probed)}`);
  };
  if (!readiness) listener.onReadiness();
  await Promise.all([readiness && followReadiness(readiness), liveness && followLiveness(liveness)]);
}
