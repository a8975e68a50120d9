import { dirname, join } from "node:path";
import { type Command, Option } from "commander";
import type { RehearsalReport, RehearseOptions } from "../../engine/operations/rehearse/rehearse.js";
import type { Sandbox } from "../../io/sandbox/sandbox.js";
import type { CheckFlags } from "./check.js";
import { addCheckArguments, concludeCheck, openSides } from "./check.js";
import { interruptionSignal, withCluster } from "./connection.js";
import { parseDuration } from "./flags.js";
import type { ReleaseFlags } from "./operation-flags.js";
import { addStepFlags, readConvertFile } from "./operation-flags.js";
import { imageOption } from "./rule-flags.js";
import { say } from "./streams.js";

interface Flags extends CheckFlags, ReleaseFlags {
  keep?: boolean;
  timeout?: number;
}

/** Set in the process that stays behind with a copy that is kept. */
const SUPERVISED = "PAWL_KEEPS_REHEARSAL";

/** That a kind which is copied is deprecated says nothing about the upgrade. */
const ignoreWarning = (): void => {};

async function reportOf(
  first: string,
  second: string | undefined,
  flags: Flags,
  given: RehearseOptions,
): Promise<RehearsalReport> {
  const { rehearse, rehearseOffline } = await import("../../engine/operations/rehearse/rehearse.js");
  const { from, to, options: common } = await openSides(first, second, flags);
  const choices = { repair: flags.repair, convert: await readConvertFile(flags), noHooks: flags.hooks === false };
  const options = { ...common, ...choices, timeoutMs: flags.timeout, ...given };
  return from
    ? rehearseOffline(from, to, options)
    : withCluster(flags, ({ cluster }) => rehearse(cluster, to, options), ignoreWarning);
}

/** A copy lives in the process that made it, so one that is to outlast the command is made by a detached process. */
async function run(first: string, second: string | undefined, flags: Flags): Promise<void> {
  const onNotice = flags.quiet ? (): void => {} : say;
  if (!flags.keep)
    return concludeCheck(
      await reportOf(first, second, flags, { onNotice, signal: interruptionSignal() }),
      first,
      second,
      flags,
    );
  const { detachSupervisor, supervise } = await import("../../io/sandbox/supervisor.js");
  if (process.env[SUPERVISED]) {
    return supervise(async ({ log, signal }) => {
      let sandbox: Sandbox | undefined;
      const result = await reportOf(first, second, flags, { onNotice: log, signal, keep: (kept) => (sandbox = kept) });
      return { sandbox, result };
    });
  }
  const detached = await detachSupervisor(process.argv.slice(2), onNotice, { ...process.env, [SUPERVISED]: "1" });
  const { result: report } = detached as { result: RehearsalReport };
  await concludeCheck(report, first, second, flags);
  const { kubeconfig } = report.rehearsal;
  if (kubeconfig === undefined) return;
  say(`The copy keeps running, with real Secrets in it. Its pods' logs are in ${join(dirname(kubeconfig), "logs")}.`);
  say(`  export KUBECONFIG=${kubeconfig}\n  pawl sandbox down --dir ${dirname(kubeconfig)}`);
}

export function registerRehearse(program: Command): void {
  const command = program
    .command("rehearse")
    .description("Check an upgrade, and then run the real new operator on a copy of the cluster")
    .addOption(imageOption())
    .option("--keep", "leave the copy running, and print its kubeconfig")
    .addOption(
      new Option(
        "--timeout <duration>",
        "how long each version may take to become quiet (default: 2m, and more for many resources)",
      ).argParser(parseDuration),
    );
  addStepFlags(addCheckArguments(command)).action((first: string, second: string | undefined) =>
    run(first, second, command.optsWithGlobals<Flags>()),
  );
}
