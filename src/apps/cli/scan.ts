import type { Command } from "commander";
import { counted, InputError } from "../../core/primitives/index.js";
import { isFailure } from "../../core/release/finding.js";
import type { ScanProgress, ScanReport } from "../../core/release/reports/scan-report.js";
import { barText } from "../report/progress-text.js";
import { painterFor } from "../report/terminal-text.js";
import { interruptionSignal } from "./connection.js";
import { type ClusterFlags, failOnOption, type OutputFlags, outputOption, verbosityOf } from "./flags.js";
import { progressView } from "./progress-view.js";
import type { WaiverFlags } from "./rule-flags.js";
import { addWaiverFlags, waiverOptionsOf } from "./rule-flags.js";
import { print, printJson } from "./streams.js";

interface Flags extends ClusterFlags, OutputFlags, WaiverFlags {
  allNamespaces?: boolean;
  allContexts?: boolean;
  kubeVersion?: string;
  pullImages?: boolean;
  failOn: "warning" | "error";
}

async function printReport(report: ScanReport, flags: Flags): Promise<void> {
  if (flags.output === "json") return printJson(report);
  if (flags.output === "html") return print((await import("../report/html.js")).scanHtml(report));
  if (flags.output === "markdown") return print((await import("../report/scan-markdown.js")).scanMarkdown(report));
  print((await import("../report/scan-text.js")).scanText(report, painterFor(process.stdout), verbosityOf(flags)));
}

async function run(flags: Flags, contexts: readonly string[]): Promise<void> {
  const { kubeconfig, as, asGroup: asGroups, namespace, kubeVersion } = flags;
  if (flags.allContexts && contexts.length > 0) throw new InputError("give --context or --all-contexts, not both");
  const { scanContexts } = await import("../../engine/operations/scan/scan.js");
  const lineOf = ({ done, total }: ScanProgress): string => `Checked ${done} of ${counted(total, "installation")}`;
  const view = await progressView<ScanProgress>(flags, {
    line: lineOf,
    block: (progress, columns, paint) => `${lineOf(progress)}\n${barText(progress, columns, paint)}`,
  });
  const report = await scanContexts({
    kubeconfig,
    as,
    asGroups,
    kubeVersion,
    pullImages: flags.pullImages,
    ...(await waiverOptionsOf(flags)),
    namespace: flags.allNamespaces ? undefined : namespace,
    contexts: flags.allContexts ? "all" : contexts,
    signal: interruptionSignal(),
    onProgress: (progress) => view.show(progress),
  }).finally(() => view.end());
  await printReport(report, flags);
  if (isFailure(report.verdict, flags.failOn)) process.exitCode = 1;
}

export function registerScan(program: Command): void {
  // Every other command takes the last --context, as kubectl does.
  const contexts: string[] = [];
  program.on("option:context", (name: string) => contexts.push(name));
  const command = program
    .command("scan")
    .description("List every installation, by any tool, with its newest version and the verdict on that upgrade")
    .option("-A, --all-namespaces", "look in every namespace, as is done without -n")
    .option("--all-contexts", "look in every context of the kubeconfig; --context may also be repeated")
    .option(
      "--kube-version <version>",
      "also say what would break on this Kubernetes version, and which upgrade cures it",
    )
    .option("--pull-images", "ask registries whether the new images exist, and read an operator's for what it needs")
    .addOption(failOnOption())
    .addOption(outputOption("markdown", "html"));
  addWaiverFlags(command).action(() => run(command.optsWithGlobals<Flags>(), contexts));
}
