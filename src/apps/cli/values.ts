import type { Command } from "commander";
import { withCluster } from "./connection.js";
import { type ClusterFlags, type OutputFlags, outputOption, parseRevision } from "./flags.js";
import { print, printJson } from "./streams.js";

export function registerValues(program: Command): void {
  const command = program
    .command("values")
    .description("Print the values that a release's chart was given, passwords included")
    .argument("<name>", "the release's name")
    .option("--revision <number>", "the revision (default: the last that succeeded)", parseRevision)
    .addOption(outputOption("yaml"));
  command.action(async (name: string) => {
    const flags = command.optsWithGlobals<ClusterFlags & OutputFlags & { revision?: number }>();
    const { releaseValues } = await import("../../engine/operations/values/values.js");
    const values = await withCluster(flags, ({ cluster, namespace, signal }) =>
      releaseValues(cluster, { name, namespace }, { revision: flags.revision, signal }),
    );
    if (flags.output === "json") printJson(values);
    else print((await import("../../inputs/sources/helm/values.js")).valuesYaml(values));
  });
}
