import type { Command } from "commander";
import { parseRevision } from "./flags.js";
import {
  addReleaseFlags,
  addRolloutFlags,
  type OperationFlags,
  type ReleaseFlags,
  releaseOptionsOf,
  runOperation,
} from "./operation-flags.js";

interface Flags extends OperationFlags, ReleaseFlags {
  crds?: boolean;
}

export function registerRollback(program: Command): void {
  const command = program
    .command("rollback")
    .description("Go back to an earlier revision, checked like any upgrade")
    .argument("<name>", "the release's name")
    .argument(
      "[revision]",
      "the revision to go back to (default: the last that succeeded before this one)",
      parseRevision,
    )
    .option("--crds", "take the CRDs back too, instead of keeping the newer ones");
  addReleaseFlags(addRolloutFlags(command)).action(async (name: string, revision: number | undefined) => {
    const flags = command.optsWithGlobals<Flags>();
    const { rollback } = await import("../../engine/operations/rollback.js");
    const choices = { ...(await releaseOptionsOf(flags)), revision, crds: flags.crds };
    await runOperation(name, flags, (cluster, id, options) => rollback(cluster, id, { ...choices, ...options }));
  });
}
