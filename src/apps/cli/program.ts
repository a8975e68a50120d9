import { Command, Option } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { InputError } from "../../core/primitives/index.js";
import { registerApply } from "./apply.js";
import { registerBroker } from "./broker.js";
import { registerCatalog } from "./catalog.js";
import { registerCheck } from "./check.js";
import { registerCompletion } from "./completion.js";
import { registerController } from "./controller.js";
import { registerDoctor } from "./doctor.js";
import { addClusterFlags } from "./flags.js";
import { registerForget } from "./forget.js";
import { registerHistory } from "./history.js";
import { registerPlan } from "./plan.js";
import { registerRehearse } from "./rehearse.js";
import { registerRollback } from "./rollback.js";
import { registerSandbox } from "./sandbox.js";
import { registerSaved } from "./saved.js";
import { registerScan } from "./scan.js";
import { registerStatus } from "./status.js";
import { print } from "./streams.js";
import { registerUi } from "./ui.js";
import { registerUninstall } from "./uninstall.js";
import { registerValues } from "./values.js";
import { registerWait } from "./wait.js";

/** What a new user needs beside the list of commands. */
const OVERVIEW = `
A source is manifests, a kustomize folder, a Helm chart, an OLM bundle or a
release payload, given as a path, - for standard input, REPO/CHART, https://…
or oci://…. A release is what one source installed, under a name that you choose.

Examples:
  pawl check old.yaml new.yaml           what would break? Needs no cluster
  pawl check --base main clusters/       the same, for a change to a GitOps repository
  pawl scan                              what is installed, and can it be upgraded?
  pawl rehearse new.yaml --pull-images   what will the new operator do? On a copy
  export KUBECONFIG=$(pawl sandbox up)   a throwaway cluster to try things in
  pawl plan shop new.yaml -n shop        findings, steps and diff
  pawl apply shop new.yaml -n shop       install, upgrade or resume

Exit status: 0 success, 1 blocked or failed, 2 bad usage or input, 3 cluster
unreachable or credentials refused, 130 interrupted.`;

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
  registerRehearse,
  registerScan,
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
  registerForget,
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
