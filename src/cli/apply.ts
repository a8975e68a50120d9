import type { Command } from "commander";
import { addSourceFlags, type SourceFlags, sourceOptionsOf } from "./flags.js";
import {
  addChoiceFlags,
  addRolloutFlags,
  type ChoiceFlags,
  choicesOf,
  type OperationFlags,
  runOperation,
} from "./operation-flags.js";

interface Flags extends OperationFlags, ChoiceFlags, SourceFlags {
  rollbackOnFailure?: boolean;
}

async function run(name: string, location: string, flags: Flags): Promise<void> {
  const [{ apply }, { openSource }] = await Promise.all([import("../engine/apply.js"), import("../sources/open.js")]);
  const choices = { ...(await choicesOf(flags)), rollbackOnFailure: flags.rollbackOnFailure };
  const source = await openSource(location, sourceOptionsOf(flags));
  await runOperation(name, flags, (cluster, id, options) => apply(cluster, id, source, { ...choices, ...options }));
}

export function registerApply(program: Command): void {
  const command = program
    .command("apply")
    .description("Install or upgrade a release, or resume an unfinished one")
    .argument("<name>", "the release's name")
    .argument("<source>", "manifests, a kustomize folder, a chart or a bundle: a path, -, https://… or oci://…")
    .option("--adopt", "take over what kubectl, Helm or OLM installed")
    .option("--rollback-on-failure", "on failure, go back, unless the plan is past its point of no return");
  addSourceFlags(addChoiceFlags(addRolloutFlags(command))).action((name: string, source: string) =>
    run(name, source, command.optsWithGlobals<Flags>()),
  );
}
