import { type Command, Option } from "commander";
import { outputOption } from "./flags.js";
import { type OperationFlags, runOperation, timeoutOption } from "./operation-flags.js";

export function registerForget(program: Command): void {
  const command = program
    .command("forget")
    .description("Give a release up, and leave its objects running")
    .argument("<name>", "the release's name")
    .addOption(new Option("--to <installer>", "hand it to this installer, with its values").choices(["helm"]))
    .addOption(timeoutOption())
    .option("-y, --yes", "answer yes to any prompt")
    .addOption(outputOption());
  command.action(async (name: string) => {
    const flags = command.optsWithGlobals<OperationFlags & { to?: "helm" }>();
    const { forget } = await import("../../engine/operations/forget.js");
    await runOperation(name, flags, (cluster, id, options) => forget(cluster, id, { ...options, to: flags.to }));
  });
}
