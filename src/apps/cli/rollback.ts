import type { Command } from "commander";
import { parseRevision } from "./flags.js";
import {
  addChoiceFlags,
  addRolloutFlags,
  type ChoiceFlags,
  choicesOf,
  type OperationFlags,
  runOperation,
} from "./operation-flags.js";

interface Flags extends OperationFlags, ChoiceFlags {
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
  addChoiceFlags(addRolloutFlags(command)).action(async (name: string, revision: number | undefined) => {
    const flags = command.optsWithGlobals<Flags>();
    const { rollback } = await import("../../engine/operations/rollback.js");
    const choices = { ...(await choicesOf(flags)), revision, crds: flags.crds };
    await runOperation(name, flags, (cluster, id, options) => rollback(cluster, id, { ...choices, ...options }));
  });
}
