import { type Command, Option } from "commander";
import { withCluster } from "./connection.js";
import { collect } from "./flags.js";
import { addOperationFlags, type OperationFlags, runOperation } from "./operation-flags.js";
import { printPlan } from "./plan.js";
import { type WaiverFlags, waiverOptionsOf } from "./rule-flags.js";

interface Flags extends OperationFlags, WaiverFlags {
  keepData?: boolean;
  deleteData?: boolean;
  dryRun?: boolean;
  hooks?: boolean;
}

async function run(name: string, flags: Flags): Promise<void> {
  const { previewUninstall, uninstall } = await import("../../engine/operations/uninstall/uninstall.js");
  const data = flags.deleteData ? "delete" : flags.keepData ? "keep" : undefined;
  const { waivers } = await waiverOptionsOf(flags);
  const noHooks = flags.hooks === false;
  if (!flags.dryRun)
    return runOperation(name, flags, (cluster, id, options) =>
      uninstall(cluster, id, { ...options, data, waivers, noHooks }),
    );
  const report = await withCluster(flags, ({ cluster, namespace, signal }) =>
    previewUninstall(cluster, { name, namespace }, { data, waivers, noHooks, signal }),
  );
  await printPlan(report, flags);
}

export function registerUninstall(program: Command): void {
  const command = program
    .command("uninstall")
    .description("Remove a release in order, and confirm that it is gone")
    .argument("<name>", "the release's name")
    .addOption(
      new Option("--keep-data", "leave custom resources that the release did not ship, with their CRDs").conflicts(
        "deleteData",
      ),
    )
    .option("--delete-data", "delete those resources with all that they own, and the release's PVCs")
    .option("--allow <rule[:object]>", "waive a finding, as in data-at-stake:csidriver/NAME (repeatable)", collect)
    .option("--rerun-failed", "run a delete hook that has failed again")
    .option("--no-hooks", "run no delete hook")
    .option("--dry-run", "show the findings and steps, and write nothing");
  addOperationFlags(command).action((name: string) => run(name, command.optsWithGlobals<Flags>()));
}
