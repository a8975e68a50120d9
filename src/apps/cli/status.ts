import type { Command } from "commander";
import { InputError } from "../../core/primitives/index.js";
import { statusTable, statusText } from "../report/status-text.js";
import { painterFor } from "../report/terminal-text.js";
import { withCluster } from "./connection.js";
import { type ClusterFlags, type OutputFlags, outputOption, verbosityOf } from "./flags.js";
import { print, printJson, say } from "./streams.js";

interface Flags extends ClusterFlags, OutputFlags {
  allNamespaces?: boolean;
}

async function run(name: string | undefined, flags: Flags): Promise<void> {
  const { allNamespaces, output } = flags;
  if (name !== undefined && allNamespaces)
    throw new InputError("-A lists every release; for one, give its namespace with -n");
  const { status, statuses } = await import("../../engine/operations/status.js");
  await withCluster(flags, async ({ cluster, namespace, signal }) => {
    if (name !== undefined) {
      const one = await status(cluster, { name, namespace }, { signal });
      return output === "json"
        ? printJson(one)
        : print(statusText(one, painterFor(process.stdout), verbosityOf(flags)));
    }
    const all = await statuses(cluster, allNamespaces ? undefined : namespace, { signal });
    if (output === "json") return printJson(all);
    return all.length > 0
      ? print(statusTable(all))
      : say(allNamespaces ? "No releases." : `No releases in ${namespace}. -A looks in every namespace.`);
  });
}

export function registerStatus(program: Command): void {
  const command = program
    .command("status")
    .description("Show how far a release is and what it waits on, or list the releases")
    .argument("[name]", "the release's name")
    .option("-A, --all-namespaces", "list the releases of every namespace")
    .addOption(outputOption());
  command.action((name: string | undefined) => run(name, command.optsWithGlobals<Flags>()));
  const list = program
    .command("list")
    .alias("ls")
    .description("List the releases")
    .option("-A, --all-namespaces", "list the releases of every namespace")
    .addOption(outputOption());
  list.action(() => run(undefined, list.optsWithGlobals<Flags>()));
}
