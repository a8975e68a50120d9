import type { Command } from "commander";
import { outputOption } from "./flags.js";
import { type OperationFlags, runOperation, timeoutOption } from "./operation-flags.js";

export function registerWait(program: Command): void {
  const command = program
    .command("wait")
    .description("Follow a release's rollout to its end, whoever runs it")
    .argument("<name>", "the release's name")
    .addOption(timeoutOption())
    .addOption(outputOption());
  command.action(async (name: string) => {
    const { waitFor } = await import("../engine/look-on.js");
    await runOperation(name, command.optsWithGlobals<OperationFlags>(), waitFor);
  });
}
