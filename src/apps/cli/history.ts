import type { Command } from "commander";
import { historyTable } from "../report/status-text.js";
import { withCluster } from "./connection.js";
import { type ClusterFlags, type OutputFlags, outputOption } from "./flags.js";
import { print, printJson } from "./streams.js";

export function registerHistory(program: Command): void {
  const command = program
    .command("history")
    .description("List a release's revisions")
    .argument("<name>", "the release's name")
    .addOption(outputOption());
  command.action(async (name: string) => {
    const flags = command.optsWithGlobals<ClusterFlags & OutputFlags>();
    const { history } = await import("../../engine/operations/status.js");
    const revisions = await withCluster(flags, ({ cluster, namespace, signal }) =>
      history(cluster, { name, namespace }, { signal }),
    );
    if (flags.output === "json") printJson(revisions);
    else print(historyTable(revisions));
  });
}
