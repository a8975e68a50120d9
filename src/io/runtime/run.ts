import { type Environment, InputError, messageOf, PawlError } from "../../core/primitives/index.js";
import { connect } from "../kube/connect.js";
import { candidateIdentity } from "./election.js";
import { jsonLog } from "./log.js";
import { type OperateOptions, type Operator, operate } from "./operator.js";

export const HEALTH_PORT = 8081;

/** What a pod's variables say. `WATCH_NAMESPACE` is read as the Operator SDK reads it: empty means all. */
export function optionsFrom(env: Environment): Pick<OperateOptions, "namespace" | "watch" | "listen" | "identity"> {
  const port = env.HEALTH_PORT || String(HEALTH_PORT);
  if (!/^\d+$/.test(port) || Number(port) > 65_535) {
    throw new InputError(`HEALTH_PORT is ${JSON.stringify(port)}, which is not a port number`);
  }
  const names = env.WATCH_NAMESPACE?.split(/[\s,]+/).filter((name) => name !== "");
  return {
    namespace: env.POD_NAMESPACE || undefined,
    watch: names?.length === 0 ? "all" : names,
    listen: { port: Number(port), host: env.HEALTH_HOST || undefined },
    identity: candidateIdentity(env.POD_NAME || undefined),
  };
}

/** A program's whole life: connects, operates until SIGTERM or SIGINT, and exits. */
export async function runOperator(
  operator: Operator,
  options: Partial<Omit<OperateOptions, "signal">> = {},
): Promise<never> {
  const { log = jsonLog() } = options;
  const stopping = new AbortController();
  for (const signal of ["SIGTERM", "SIGINT"]) {
    process.on(signal, () => {
      log.info("Stopping", { signal });
      stopping.abort(new PawlError(`stopped by ${signal}`));
    });
  }
  try {
    const cluster = options.cluster ?? (await connect({ onWarning: (warning) => log.info(warning) }));
    await operate(operator, { ...optionsFrom(process.env), ...options, cluster, log, signal: stopping.signal });
  } catch (error) {
    const isExplained = error instanceof PawlError;
    log.error(messageOf(error), !isExplained && error instanceof Error ? { stack: error.stack } : {});
    process.exit(isExplained ? error.exitStatus : 1);
  }
  process.exit(0);
}
