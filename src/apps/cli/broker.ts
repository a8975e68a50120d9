import { type Command, InvalidArgumentError } from "commander";
import { InputError } from "../../core/primitives/index.js";
import type { Address } from "../../io/runtime/endpoints.js";
import { jsonLog } from "../../io/runtime/log.js";
import { printableLine } from "../report/terminal-text.js";
import { interruptionSignal, withCluster } from "./connection.js";
import { type ClusterFlags, type OutputFlags, outputOption, parseDuration, settleOption } from "./flags.js";
import { print, say } from "./streams.js";

interface Settings extends ClusterFlags {
  allowNamespace?: string[];
  pathPrefix?: string;
  timeout?: number;
  settle?: number;
  sweepEvery?: number;
}

interface RunFlags extends Settings {
  services: string;
  listen: Address;
  authFile: string;
  tlsCert?: string;
  tlsKey?: string;
}

interface ManifestFlags extends Settings {
  image: string;
  services?: string;
  authFile?: string;
  tlsSecret?: string;
}

interface SweepFlags extends ClusterFlags, OutputFlags {
  dryRun?: boolean;
  deleteData?: boolean;
}

/** The same in a pod and on a workstation, so that both find the same records. */
const DEFAULT_NAMESPACE = "pawl-broker";
const TIMEOUT_MS = 600_000;
const SWEEP_EVERY_MS = 300_000;

function brokerNamespaceOf({ namespace }: ClusterFlags): string {
  return namespace ?? (process.env.POD_NAMESPACE || DEFAULT_NAMESPACE);
}

function parseAddress(text: string): Address {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw new InvalidArgumentError("Give HOST:PORT, such as 127.0.0.1:8080, or :PORT for every interface.");
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}

function parsePrefix(text: string): string {
  if (/^(?:\/[\w.~-]+)*\/?$/.test(text)) return text.replace(/\/$/, "");
  throw new InvalidArgumentError("Give a path such as /osb.");
}

function parsePatterns(text: string, earlier: string[] = []): string[] {
  const patterns = text.split(",").map((pattern) => pattern.trim().replace(/\*+/g, "*"));
  if (patterns.every((pattern) => /^[a-z\d*-]{1,63}$/.test(pattern))) return [...earlier, ...patterns];
  throw new InvalidArgumentError("Give a namespace's name, in which * stands for any text.");
}

async function run(flags: RunFlags): Promise<void> {
  const { kubeconfig, context, as, asGroup: asGroups, tlsCert: cert, tlsKey: key } = flags;
  if (!cert !== !key) throw new InputError("--tls-cert and --tls-key go together");
  const { connect } = await import("../../io/kube/connect.js");
  const { runBroker } = await import("../broker/run.js");
  const log = jsonLog();
  await runBroker({
    servicesFolder: flags.services,
    address: flags.listen,
    authFile: flags.authFile,
    tls: cert && key ? { cert, key } : undefined,
    pathPrefix: flags.pathPrefix ?? "",
    namespace: brokerNamespaceOf(flags),
    allowedNamespaces: flags.allowNamespace ?? [],
    timing: { timeoutMs: flags.timeout ?? TIMEOUT_MS, settleMs: flags.settle },
    sweepEveryMs: flags.sweepEvery ?? SWEEP_EVERY_MS,
    connect: () => connect({ kubeconfig, context, as, asGroups, onWarning: (warning) => log.info(warning) }),
    log,
    signal: interruptionSignal(),
  });
  log.info("Stopped");
}

async function printManifests(flags: ManifestFlags): Promise<void> {
  const { AUTH_SECRET, brokerManifests } = await import("../broker/manifests.js");
  const { checkPlacement, durationArgs, printObjects } = await import("./manifest-output.js");
  const { image, namespace = DEFAULT_NAMESPACE, authFile, tlsSecret, pathPrefix, timeout, settle } = flags;
  checkPlacement(image, namespace);
  const args = [
    ...(flags.allowNamespace ?? []).map((pattern) => `--allow-namespace=${pattern}`),
    ...(pathPrefix ? [`--path-prefix=${pathPrefix}`] : []),
    ...durationArgs({ timeout, settle, "sweep-every": flags.sweepEvery }),
  ];
  await printObjects(
    await brokerManifests({ image, namespace, servicesFolder: flags.services, authFile, tlsSecret, args }),
  );
  if (!flags.services) say("Without --services, the image must hold the services at /services.");
  if (!authFile) say(`The pods need a Secret ${AUTH_SECRET} in ${namespace}, with the keys username and password.`);
}

async function runSweep(flags: SweepFlags): Promise<void> {
  const { sweep } = await import("../broker/sweep.js");
  const { Store } = await import("../broker/state/store.js");
  const { dryRun, deleteData } = flags;
  const namespace = brokerNamespaceOf(flags);
  const orphans = await withCluster(flags, ({ cluster, signal }) =>
    sweep(new Store(cluster, namespace), { dryRun, deleteData, signal }),
  );
  const lines = orphans.map(({ kind, name, problem, remedy }) =>
    printableLine(`${kind} ${name}: ${problem}. ${remedy}`),
  );
  if (flags.output === "json") print(JSON.stringify({ orphans }, undefined, 2));
  else print(lines.join("\n") || `The broker in ${namespace} has no orphans.`);
  if (orphans.some(({ isMended }) => !isMended)) process.exitCode = 1;
}

function addSettings(command: Command): Command {
  return command
    .option(
      "--allow-namespace <pattern>",
      "a caller's context.namespace that is honoured; * is a wildcard (repeatable)",
      parsePatterns,
    )
    .option("--path-prefix <prefix>", "what stands before /v2, such as /osb", parsePrefix)
    .option("--timeout <duration>", "how long one rollout or removal may take (default: 10m)", parseDuration)
    .addOption(settleOption())
    .option("--sweep-every <duration>", "how often to look for orphans (default: 5m; 0 for never)", parseDuration);
}

export function registerBroker(program: Command): void {
  const broker = program
    .command("broker")
    .description(`Serve the Open Service Broker API. Its records are in -n (default: ${DEFAULT_NAMESPACE})`);
  const running = addSettings(
    broker
      .command("run")
      .description("Run the broker, in a pod or against a kubeconfig")
      .requiredOption("--services <dir>", "a folder with a subfolder for each service")
      .requiredOption("--listen <host:port>", "where to serve the API, health and metrics", parseAddress)
      .requiredOption("--auth-file <file>", "holds user:password")
      .option("--tls-cert <file>", "serve https with this certificate chain, in PEM")
      .option("--tls-key <file>", "the certificate's key"),
  );
  running.action(() => run(running.optsWithGlobals<RunFlags>()));
  const printing = addSettings(
    broker
      .command("manifests")
      .description("Print what runs the broker in a cluster")
      .requiredOption("--image <image>", "an image that was built from pawl's Dockerfile")
      .option("--services <dir>", "services to put in a ConfigMap (default: the image's /services)")
      .option("--auth-file <file>", "print a Secret with this user:password too")
      .option("--tls-secret <name>", "serve https with this kubernetes.io/tls Secret"),
  );
  printing.action(() => printManifests(printing.optsWithGlobals<ManifestFlags>()));
  const sweeping = broker
    .command("sweep")
    .description("Find and clean up orphaned resources")
    .option("--dry-run", "only report")
    .option("--delete-data", "also uninstall instances whose record is lost, with their data")
    .addOption(outputOption());
  sweeping.action(() => runSweep(sweeping.optsWithGlobals<SweepFlags>()));
}
