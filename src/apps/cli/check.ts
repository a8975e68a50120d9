import type { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { InputError } from "../../core/primitives/index.js";
import type { CheckReport } from "../../core/release/installation.js";
import { checkText } from "../report/check-text.js";
import { painterFor } from "../report/terminal-text.js";
import { withCluster } from "./connection.js";
import {
  addSourceFlags,
  type ClusterFlags,
  failOnOption,
  type OutputFlags,
  outputOption,
  type SourceFlags,
  sourceOptionsOf,
  verbosityOf,
} from "./flags.js";
import { addRuleFlags, type RuleFlags, ruleOptionsOf } from "./rule-flags.js";
import { print, printJson, sayValuesOrigin } from "./streams.js";

interface Flags extends ClusterFlags, SourceFlags, RuleFlags, OutputFlags {
  release?: string;
  objects?: string;
  kubeVersion?: string;
  failOn: "warning" | "error";
}

async function resultOf(first: string, second: string | undefined, flags: Flags): Promise<CheckReport> {
  if ([first, second, flags.objects, flags.reference].filter((location) => location === "-").length > 1) {
    throw new InputError("standard input can be read only once; give - for one input at most");
  }
  const { checkCluster, checkOffline } = await import("../../engine/operations/check.js");
  const { openSource } = await import("../../inputs/sources/open.js");
  const { readObjects } = await import("../../inputs/sources/read-objects.js");
  const { release, namespace, kubeVersion } = flags;
  const options = {
    ...(await ruleOptionsOf(flags)),
    release,
    namespace,
    kubeVersion,
    details: flags.output === "html",
  };
  const sourceOptions = sourceOptionsOf(flags);
  if (second === undefined) {
    if (flags.objects !== undefined)
      throw new InputError("--objects is for `pawl check FROM TO`; a cluster has its own");
    const source = await openSource(first, sourceOptions);
    return withCluster(flags, ({ cluster, signal }) => checkCluster(cluster, source, { ...options, signal }));
  }
  // The old version may be of another kind, such as the manifests that a chart is to replace.
  const from = await openSource(first, {
    ...sourceOptions,
    releaseVersion: undefined,
    chartVersion: undefined,
    ignoreForeign: true,
  });
  const to = await openSource(second, sourceOptions);
  const objects = flags.objects === undefined ? undefined : await readObjects(flags.objects);
  return checkOffline(from, to, { ...options, objects });
}

async function printReport(report: CheckReport, flags: Flags, sources: string[]): Promise<void> {
  const format = flags.output;
  if (format === "html") return print((await import("../report/html.js")).reportHtml(report, sources));
  if (format === "json") return printJson(report);
  if (format === "markdown") return print((await import("../report/check-markdown.js")).checkMarkdown(report));
  if (format !== "sarif") return print(checkText(report, painterFor(process.stdout), verbosityOf(flags)));
  const { checkSarif } = await import("../report/check-sarif.js");
  const { RULES, SOURCE_NOTES } = await import("../../core/checks/rules.js");
  const source = sources.at(-1) ?? "";
  const rules = [...RULES, ...SOURCE_NOTES];
  printJson(checkSarif(report, { version: manifest.version, rules, source, root: process.cwd() }));
}

async function check(first: string, second: string | undefined, flags: Flags): Promise<void> {
  const result = await resultOf(first, second, flags);
  if (!flags.quiet) sayValuesOrigin(result);
  await printReport(result, flags, second === undefined ? [first] : [first, second]);
  if (result.verdict === "block" || (result.verdict === "warn" && flags.failOn === "warning")) process.exitCode = 1;
}

export function registerCheck(program: Command): void {
  const command = program
    .command("check")
    .description("Say what an upgrade would break: from one source to another, or from the cluster to a source")
    .usage("[options] <source> <to>\n       pawl check [options] <source>")
    .argument("<source>", "the new version, to check against the cluster; or, with [to], the old version")
    .argument("[to]", "the new version, to check against the old one with no cluster")
    .option("--release <name>", "the release's name (default: inferred from the cluster)")
    .option("--objects <path>", "offline, the objects that exist, such as the output of kubectl get -o yaml")
    .option(
      "--kube-version <version>",
      "the Kubernetes version to check for (default: the cluster's, or offline the newest known)",
    )
    .addOption(failOnOption())
    .addOption(outputOption("markdown", "sarif", "html"));
  addRuleFlags(addSourceFlags(command)).action((first: string, second: string | undefined) =>
    check(first, second, command.optsWithGlobals<Flags>()),
  );
}
