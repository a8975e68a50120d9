import { Command, Option } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { InputError } from "../../core/primitives/errors.js";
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
import { print } from "./streams.js";
import { registerUi } from "./ui.js";
import { registerUninstall } from "./uninstall.js";
import { registerValues } from "./values.js";
import { registerWait } from "./wait.js";

function registerVersion(program: Command): void {
  program
    .command("version")
    .description("Print pawl's version")
    .option("--short", "accepted as in Helm; the output is the same")
    .action(() => print(manifest.version));
}

/** Commander would suggest the command that is spelt most alike, which for `install` is `uninstall`. */
function registerHelmHints(program: Command): void {
  for (const name of ["install", "upgrade"]) {
    program
      .command(name, { hidden: true })
      .helpOption(false)
      .allowUnknownOption()
      .allowExcessArguments()
      .action(() => {
        throw new InputError(
          `there is no "${name}" command. "pawl apply NAME SOURCE" both installs and upgrades a release`,
        );
      });
  }
}

const COMMANDS = [
  registerCheck,
  registerDoctor,
  registerPlan,
  registerApply,
  registerStatus,
  registerHistory,
  registerValues,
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
  registerVersion,
  registerHelmHints,
];

/** Whether there is a word besides flags, the values of the cluster flags, and `help`. */
function namesCommand(args: readonly string[]): boolean {
  const takeValues = addClusterFlags(new Command()).options.flatMap(({ long, short }) => [long, short ?? long]);
  return args.some((arg, index) => !/^-|^help$/.test(arg) && !takeValues.includes(args[index - 1] ?? ""));
}

/** The tree of commands, from which the help, the completion and docs/reference/commands.md are made too. */
export function createProgram(args: readonly string[] = []): Command {
  const program = new Command("pawl");
  // Commander would take the flag after a command's name too, and end with 0 before the command had run.
  if (!namesCommand(args)) program.version(manifest.version);
  program
    .description(manifest.description)
    .configureHelp({ showGlobalOptions: true })
    .addHelpText("after", OVERVIEW)
    .exitOverride();
  addClusterFlags(program)
    .option("--verbose", "show notes and repeated lines in full")
    .addOption(new Option("--quiet", "show only errors").conflicts("verbose"));
  for (const register of COMMANDS) register(program);
  return program;
}
