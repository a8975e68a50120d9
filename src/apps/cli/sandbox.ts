import { resolve } from "node:path";
import type { Command } from "commander";
import { InputError } from "../../core/primitives/index.js";
import type { SandboxStatus } from "../../io/sandbox/lifecycle.js";
import { outputOption } from "./flags.js";
import { say } from "./streams.js";

interface Flags {
  dir?: string;
  audit?: boolean;
  kubeVersion?: string;
  output?: string;
}

const NO_CONTAINERS = "No container runs in it: a simulated node marks pods ready. Admission webhooks are off.";

async function directoryOf({ dir }: Flags): Promise<string> {
  // An unset shell variable must not turn `down` on another sandbox.
  if (dir === "") throw new InputError("--dir needs a path");
  const { defaultDirectory } = await import("../../io/sandbox/lifecycle.js");
  return resolve(dir ?? (process.env.PAWL_SANDBOX_DIR || defaultDirectory()));
}

function parseKubeVersion(text: string): string {
  const version = /^v?(1(\.(0|[1-9]\d*)){1,2})$/.exec(text)?.[1];
  if (!version) throw new InputError(`--kube-version: "${text}" is not a Kubernetes release; give one such as 1.31`);
  return version;
}

function describe(status: SandboxStatus): string {
  const rows = [
    ["State", status.state],
    ["Directory", status.directory],
    ["Logs", status.logs],
  ];
  if (status.state === "running") {
    const processes = status.processes.map(({ name, pid }) => `${name} ${pid}`).join(", ");
    rows.push(["Kubeconfig", status.kubeconfig], ["Server", status.server], ["Kubernetes", status.kubeVersion]);
    rows.push(["Audit log", status.auditLog], ["Processes", processes]);
  }
  return rows.flatMap(([label = "", value]) => (value ? `${label.padEnd(12)}${value}` : [])).join("\n");
}

async function up(flags: Flags): Promise<void> {
  const { sandboxUp } = await import("../../io/sandbox/lifecycle.js");
  const [directory, audit] = [await directoryOf(flags), flags.audit ?? false];
  const supervisorArgs = ["sandbox", "supervise", `--dir=${directory}`, ...(audit ? ["--audit"] : [])];
  const { kubeVersion } = flags;
  if (kubeVersion) supervisorArgs.push(`--kube-version=${kubeVersion}`);
  const { status, isNew } = await sandboxUp({ directory, audit, kubeVersion, supervisorArgs, log: say });
  say(`The sandbox is ${isNew ? "up" : "already up"} at ${status.server}.`);
  say(NO_CONTAINERS);
  if (status.auditLog) say(`Its audit log is ${status.auditLog}`);
  process.stdout.write(`${status.kubeconfig}\n`);
}

async function down(flags: Flags): Promise<void> {
  const { sandboxDown } = await import("../../io/sandbox/lifecycle.js");
  const directory = await directoryOf(flags);
  say((await sandboxDown(directory)) ? "The sandbox is down." : `There is no sandbox in ${directory}.`);
}

async function status(flags: Flags): Promise<void> {
  const { sandboxStatus } = await import("../../io/sandbox/lifecycle.js");
  const current = sandboxStatus(await directoryOf(flags));
  process.stdout.write(`${flags.output === "json" ? JSON.stringify(current, undefined, 2) : describe(current)}\n`);
}

async function runSupervisor(flags: Flags): Promise<void> {
  const { supervise } = await import("../../io/sandbox/supervisor.js");
  const { audit, kubeVersion } = flags;
  const options = { directory: await directoryOf(flags), audit, kubeVersion, supervised: true };
  await supervise(async (context) => {
    const { startSandbox } = await import("../../io/sandbox/sandbox.js");
    return { sandbox: await startSandbox({ ...options, ...context }) };
  });
}

export function registerSandbox(program: Command): void {
  const sandbox = program.command("sandbox").description("Run a real local control plane, with no containers");
  const subcommand = (name: string, action: (flags: Flags) => Promise<void>, hidden = false): Command =>
    sandbox
      .command(name, { hidden })
      .option("--dir <path>", "where its state is kept (default: $PAWL_SANDBOX_DIR, or ~/.local/state/pawl/sandbox)")
      .action((_flags, command: Command) => action(command.optsWithGlobals<Flags>()));

  subcommand("up", up)
    .description("Start the sandbox unless it runs, and print its kubeconfig's path")
    .option("--audit", "keep an audit log of users' requests")
    .option("--kube-version <version>", "the version of Kubernetes to run, such as 1.31", parseKubeVersion);
  subcommand("down", down).description("Stop the sandbox and delete all that is in it");
  subcommand("status", status).description("Show whether the sandbox runs").addOption(outputOption());
  subcommand("supervise", runSupervisor, true).option("--audit").option("--kube-version <version>");
}
