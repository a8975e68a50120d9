import { type Command, Option } from "commander";
import type { Finished } from "../../core/release/events.js";
import type { Mapping } from "../../core/release/mapping.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { OperationOptions } from "../../engine/operations/operation.js";
import type { ReleaseOptions } from "../../engine/operations/prepare.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { withCluster } from "./connection.js";
import { type ClusterFlags, collect, type OutputFlags, outputOption, parseDuration, settleOption } from "./flags.js";
import { addRuleFlags, type RuleFlags, ruleOptionsOf } from "./rule-flags.js";

export interface OperationFlags extends ClusterFlags, OutputFlags {
  timeout?: number;
  settle?: number;
  rerunFailed?: boolean;
  removeFinalizer?: string[];
}

export interface ReleaseFlags extends RuleFlags {
  repair?: boolean;
  adopt?: boolean;
  hooks?: boolean;
  convert?: string;
}

export function timeoutOption(byDefault = "10m"): Option {
  return new Option(
    "--timeout <duration>",
    `give up after this long, such as 90s or 5m; 0 never does (default: ${byDefault})`,
  ).argParser(parseDuration);
}

/** The flags of every command that changes a release. */
export function addOperationFlags(command: Command): Command {
  return command
    .addOption(timeoutOption())
    .option(
      "--remove-finalizer <name>",
      "take this finalizer off an object whose deletion it holds up (repeatable)",
      collect,
    )
    .option("-y, --yes", "answer yes to any prompt; consent to lose data still takes its own flag")
    .addOption(outputOption());
}

/** The flags of the commands that roll workloads out. */
export function addRolloutFlags(command: Command): Command {
  return addOperationFlags(command)
    .addOption(settleOption())
    .option("--rerun-failed", "run a Job that has failed again");
}

export function addReleaseFlags(command: Command): Command {
  return addStepFlags(addRuleFlags(command));
}

/** The flags that change a plan's steps. */
export function addStepFlags(command: Command): Command {
  return command
    .option("--no-hooks", "run no hook")
    .option("--repair", "fix what pawl can fix, as steps of the plan")
    .option("--convert <file>", "with --repair, a file that says how custom resources map to their new version");
}

export async function readConvertFile({ convert }: { convert?: string }): Promise<Mapping | undefined> {
  return convert === undefined
    ? undefined
    : (await import("../../inputs/sources/mapping-file.js")).readMapping(convert);
}

export async function releaseOptionsOf(flags: ReleaseFlags): Promise<ReleaseOptions> {
  const convert = await readConvertFile(flags);
  return {
    ...(await ruleOptionsOf(flags)),
    repair: flags.repair,
    adopt: flags.adopt,
    noHooks: flags.hooks === false,
    convert,
  };
}

/** Runs an operation with its events shown, and sets the exit status by its outcome. */
export async function runOperation(
  name: string,
  flags: OperationFlags,
  operate: (cluster: Cluster, id: ReleaseId, options: OperationOptions) => Promise<Finished>,
): Promise<void> {
  const printer = await (await import("./event-printer.js")).eventPrinter(flags);
  const { timeout: timeoutMs, settle: settleMs, rerunFailed, removeFinalizer: removeFinalizers } = flags;
  const { outcome } = await withCluster(
    flags,
    ({ cluster, namespace, signal }) => {
      const options = { ...printer, timeoutMs, settleMs, rerunFailed, removeFinalizers, signal };
      return operate(cluster, { name, namespace }, options);
    },
    printer.onNotice,
  );
  if (outcome !== "succeeded") process.exitCode = 1;
}
