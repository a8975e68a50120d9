import { type Command, InvalidArgumentError, Option } from "commander";
import { jsonLog } from "../../io/runtime/log.js";
import type { ControllerSettings, ServedApi } from "../controllers/program.js";
import {
  addProfileFlags,
  type ClusterFlags,
  collect,
  type ProfileFlags,
  parseDuration,
  profileOptionsOf,
  settleOption,
} from "./flags.js";

interface Flags extends ClusterFlags, ProfileFlags {
  prometheus?: URL;
  serve: string[];
  globalCatalogNamespace?: string[];
  timeout?: number;
  settle?: number;
}

const APIS: Record<string, (settings: ControllerSettings) => Promise<ServedApi>> = {
  olm: async (settings) => (await import("../controllers/olm/served-api.js")).olmApi(settings),
  "cluster-version": async (settings) =>
    (await import("../controllers/cluster-version/served-api.js")).clusterVersionApi(settings),
  "service-catalog": async () => (await import("../controllers/service-catalog/served-api.js")).serviceCatalogApi(),
};

/** The same in a pod and on a workstation, so that both stand for one Lease. */
const DEFAULT_NAMESPACE = "pawl-system";
const GLOBAL_CATALOG_NAMESPACES = ["olm", "openshift-marketplace"];
/** As long as OLM waits for a CSV. */
const TIMEOUT_MS = 300_000;

function parseApis(text: string, earlier: string[] = []): string[] {
  const names = text.split(",").map((name) => name.trim());
  if (names.every((name) => Object.hasOwn(APIS, name))) return [...new Set([...earlier, ...names])];
  throw new InvalidArgumentError(`This version serves: ${Object.keys(APIS).join(", ")}.`);
}

function parseUrl(text: string): URL {
  if (/^https?:\/\//.test(text) && URL.canParse(text)) return new URL(text);
  throw new InvalidArgumentError("Give an http or https URL.");
}

async function run(flags: Flags): Promise<void> {
  const { connect } = await import("../../io/kube/connect.js");
  const { optionsFrom, runOperator } = await import("../../io/runtime/run.js");
  const { controllerOperator } = await import("../controllers/program.js");
  const { ensureNamespace } = await import("../serve/program.js");
  const settings = {
    globalCatalogNamespaces: flags.globalCatalogNamespace ?? GLOBAL_CATALOG_NAMESPACES,
    timeoutMs: flags.timeout ?? TIMEOUT_MS,
    settleMs: flags.settle,
    payload: profileOptionsOf(flags),
    prometheus: flags.prometheus,
  };
  const apis = await Promise.all(flags.serve.flatMap((name) => APIS[name]?.(settings) ?? []));
  const { kubeconfig, context, as, asGroup: asGroups } = flags;
  const log = jsonLog();
  const cluster = await connect({ kubeconfig, context, as, asGroups, onWarning: (warning) => log.info(warning) });
  const fromPod = optionsFrom(process.env);
  const namespace = flags.namespace ?? fromPod.namespace ?? DEFAULT_NAMESPACE;
  try {
    for (const api of apis) await api.prepare(cluster);
    await ensureNamespace(cluster, namespace);
  } catch (error) {
    cluster.close();
    throw error;
  }
  // On a workstation nothing probes it, and no port is opened unasked.
  const listen = process.env.HEALTH_PORT ? fromPod.listen : undefined;
  await runOperator(controllerOperator(apis), { cluster, log, namespace, watch: "all", listen });
}

async function printManifests(flags: Flags & { image: string }): Promise<void> {
  const { controllerManifests } = await import("../controllers/program.js");
  const { checkPlacement, durationArgs, printObjects } = await import("./manifest-output.js");
  const { image, namespace = DEFAULT_NAMESPACE, timeout, settle, profile, exclude, prometheus } = flags;
  checkPlacement(image, namespace);
  const args = [
    `--serve=${flags.serve.join(",")}`,
    ...(flags.globalCatalogNamespace ?? []).map((name) => `--global-catalog-namespace=${name}`),
    ...(flags.featureGate ?? []).map((name) => `--feature-gate=${name}`),
    ...Object.entries({ profile, "feature-set": flags.featureSet, exclude, prometheus: prometheus?.href }).flatMap(
      ([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`),
    ),
    ...durationArgs({ timeout, settle }),
  ];
  await printObjects(controllerManifests({ image, namespace, args }));
}

function addSettings(command: Command): Command {
  return addProfileFlags(command)
    .option("--prometheus <url>", "where to evaluate the risks of conditional updates", parseUrl)
    .option(
      "--global-catalog-namespace <name>",
      `its catalogs serve every namespace (repeatable; default: ${GLOBAL_CATALOG_NAMESPACES.join(", ")})`,
      collect,
    )
    .option(
      "--timeout <duration>",
      "how long one attempt at an install or upgrade may take (default: 5m)",
      parseDuration,
    )
    .addOption(settleOption());
}

export function registerController(program: Command): void {
  const controller = program
    .command("controller")
    .description("Serve OLM's Subscriptions, OpenShift's ClusterVersion or the Service Catalog's API");
  const serving = `the APIs to serve, with commas: ${Object.keys(APIS).join(", ")}`;
  const running = addSettings(
    controller
      .command("run")
      .description("Run the controller, in a pod or against a kubeconfig")
      .requiredOption("--serve <apis>", serving, parseApis),
  );
  running.action(() => run(running.optsWithGlobals<Flags>()));
  const printing = addSettings(
    controller
      .command("manifests")
      .description("Print what runs the controller in a cluster")
      .requiredOption("--image <image>", "an image that was built from pawl's Dockerfile")
      .addOption(new Option("--serve <apis>", serving).argParser(parseApis).default(["olm"], "olm")),
  );
  printing.action(() => printManifests(printing.optsWithGlobals<Flags & { image: string }>()));
}
