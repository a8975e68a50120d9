import type { Command } from "commander";
import { InputError } from "../../core/primitives/index.js";
import type { DoctorResult } from "../../engine/operations/doctor.js";
import { checkText, conclusionOf } from "../report/check-text.js";
import { painterFor } from "../report/terminal-text.js";
import { withCluster } from "./connection.js";
import {
  type ClusterFlags,
  collect,
  failOnOption,
  type OutputFlags,
  outputOption,
  parseDuration,
  verbosityOf,
} from "./flags.js";
import { print, printJson, say } from "./streams.js";

interface Flags extends ClusterFlags, OutputFlags {
  allNamespaces?: boolean;
  logs?: string[];
  from?: string;
  patience?: number;
  failOn: "warning" | "error";
}

async function resultOf(flags: Flags): Promise<DoctorResult> {
  const { allNamespaces, logs, from, patience: patienceMs } = flags;
  const { doctor, doctorOffline } = await import("../../engine/operations/doctor.js");
  if ([...(logs ?? []), from].includes(""))
    throw new InputError("--logs and --from need a path, or - for standard input");
  if (logs || from !== undefined)
    return doctorOffline({ logs, from, patienceMs, namespace: allNamespaces ? undefined : flags.namespace });
  return withCluster(flags, ({ cluster, namespace, signal }) => {
    if (flags.output === "text" && !allNamespaces && !flags.quiet)
      say(`Looking in ${namespace}. -A looks in every namespace.`);
    return doctor(cluster, { namespace: allNamespaces ? undefined : namespace, patienceMs, signal });
  });
}

async function run(flags: Flags): Promise<void> {
  const result = await resultOf(flags);
  if (flags.output === "json") printJson(result);
  else print(checkText(result, painterFor(process.stdout), verbosityOf(flags), conclusionOf(result)));
  if (result.verdict === "block" || (result.verdict === "warn" && flags.failOn === "warning")) process.exitCode = 1;
}

export function registerDoctor(program: Command): void {
  const command = program
    .command("doctor")
    .description("Explain what is stuck now, whoever installed it: in a cluster, a log or a dump")
    .option("-A, --all-namespaces", "look in every namespace, and at what belongs to none")
    .option("--logs <file>", "offline, an operator's log, or - for standard input (repeatable)", collect)
    .option("--from <path>", "offline, a must-gather, a cluster-info dump or the output of kubectl get -o yaml")
    .option(
      "--patience <duration>",
      "how long something may be under way before it counts as stuck (default: 1m)",
      parseDuration,
    )
    .addOption(failOnOption())
    .addOption(outputOption());
  command.action(() => run(command.optsWithGlobals<Flags>()));
}
