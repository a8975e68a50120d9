import type { Command } from "commander";
import { InputError } from "../../core/primitives/index.js";
import { outputOption } from "./flags.js";
import { type OperationFlags, runOperation, timeoutOption } from "./operation-flags.js";

async function run(name: string | undefined, flags: OperationFlags & { clusterVersion?: boolean }): Promise<void> {
  if ((name === undefined) !== (flags.clusterVersion === true))
    throw new InputError("give either a release's name or --cluster-version");
  if (name !== undefined) return runOperation(name, flags, (await import("../../engine/operations/status.js")).waitFor);
  const { waitForClusterVersion } = await import("../../engine/operations/cluster-version-wait.js");
  await runOperation("", flags, (cluster, _, options) => waitForClusterVersion(cluster, options));
}

export function registerWait(program: Command): void {
  const command = program
    .command("wait")
    .description("Follow a release's rollout, or the cluster's version, to its end")
    .argument("[name]", "the release's name")
    .option("--cluster-version", "wait until the ClusterVersion is applied and every operator is available")
    .addOption(timeoutOption("10m, and 40m for --cluster-version"))
    .addOption(outputOption());
  command.action((name: string | undefined) => run(name, command.optsWithGlobals<OperationFlags>()));
}
