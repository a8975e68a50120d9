#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { codeOf, PawlError } from "../model/errors.js";
import { registerApply } from "./apply.js";
import { registerBroker } from "./broker.js";
import { registerCatalog } from "./catalog.js";
import { registerCheck } from "./check.js";
import { registerCompletion } from "./completion.js";
import { registerController } from "./controller.js";
import { registerDoctor } from "./doctor.js";
import { addClusterFlags } from "./flags.js";
import { registerHistory } from "./history.js";
import { OVERVIEW } from "./overview.js";
import { registerPlan } from "./plan.js";
import { registerRollback } from "./rollback.js";
import { registerSandbox } from "./sandbox.js";
import { registerSaved } from "./saved.js";
import { registerStatus } from "./status.js";
import { say } from "./streams.js";
import { registerUi } from "./ui.js";
import { registerUninstall } from "./uninstall.js";
import { registerWait } from "./wait.js";

const BAD_USAGE = 2;

function exitStatusOf(error: unknown): number {
  // Commander has printed its message, or the help that was asked for.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  if (error instanceof PawlError) {
    say(`pawl: ${error.message}`);
    return error.exitStatus;
  }
  say(
    `pawl: this is a fault in pawl itself; please report it.\n${error instanceof Error ? error.stack : String(error)}`,
  );
  return 1;
}

// A reader that has gone, such as `head`, must not end a rollout halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (codeOf(error) !== "EPIPE" && codeOf(error) !== "EIO") throw error;
  });
}

const program = new Command("pawl")
  .description(manifest.description)
  .version(manifest.version)
  .configureHelp({ showGlobalOptions: true })
  .addHelpText("after", OVERVIEW)
  .exitOverride();
addClusterFlags(program);
const commands = [
  registerCheck,
  registerDoctor,
  registerPlan,
  registerApply,
  registerStatus,
  registerHistory,
  registerWait,
  registerUi,
  registerRollback,
  registerUninstall,
  registerSaved,
  registerCatalog,
  registerController,
  registerBroker,
  registerSandbox,
  registerCompletion,
];
for (const register of commands) register(program);

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = exitStatusOf(error);
}
