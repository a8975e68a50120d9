import type { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { InputError } from "../../core/primitives/index.js";
import type { CheckResult } from "../../core/release/finding.js";
import { isFailure } from "../../core/release/finding.js";
import type { CheckReport } from "../../core/release/installation.js";
import type { DeclarationsReport } from "../../core/release/reports/declarations-report.js";
import type { OfflineCheckOptions } from "../../engine/operations/check.js";
import type { Source } from "../../inputs/sources/source.js";
import { checkText } from "../report/check-text.js";
import { shownLocation, titleOf } from "../report/report-page.js";
import { painterFor } from "../report/terminal-text.js";
import { interruptionSignal, withCluster } from "./connection.js";
import {
  addSourceFlags,
  type ClusterFlags,
  collect,
  failOnOption,
  type OutputFlags,
  outputOption,
  type SourceFlags,
  sourceOptionsOf,
  verbosityOf,
} from "./flags.js";
import { addRuleFlags, type RuleFlags, ruleOptionsOf } from "./rule-flags.js";
import { print, printJson, sayValuesOrigin } from "./streams.js";

export interface CheckFlags extends ClusterFlags, SourceFlags, RuleFlags, OutputFlags {
  release?: string;
  objects?: string;
  kubeVersion?: string;
  installer?: string;
  fromValues?: string[];
  fromSet?: string[];
  fromVersion?: string;
  failOn: "warning" | "error";
  base?: string;
  live?: boolean;
}

/** `from` is absent where the cluster has the old version. */
export interface Sides {
  from?: Source;
  to: Source;
  options: OfflineCheckOptions;
}

export async function openSides(first: string, second: string | undefined, flags: CheckFlags): Promise<Sides> {
  if ([first, second, flags.objects, flags.reference].filter((location) => location === "-").length > 1) {
    throw new InputError("standard input can be read only once; give - for one input at most");
  }
  const { openSource } = await import("../../inputs/sources/open.js");
  const { readObjects } = await import("../../inputs/sources/read-objects.js");
  const { release, namespace, kubeVersion } = flags;
  const options = {
    ...(await ruleOptionsOf(flags)),
    release,
    namespace,
    kubeVersion,
    installer: flags.installer,
    details: flags.output === "html",
  };
  const sourceOptions = sourceOptionsOf(flags);
  if (second === undefined) {
    if (flags.objects !== undefined)
      throw new InputError("--objects is for `pawl check FROM TO`; a cluster has its own");
    if (flags.fromValues ?? flags.fromSet ?? flags.fromVersion)
      throw new InputError("--from-values, --from-set and --from-version are for `pawl check FROM TO`");
    return { to: await openSource(first, sourceOptions), options };
  }
  const repoFor = (location: string): string | undefined =>
    /[/\\]|^\.|\.(?:tgz|ya?ml)$/.test(location) ? undefined : flags.repo;
  // The old version may be of another kind, such as the manifests that a chart is to replace.
  const hasOwnValues = (flags.fromValues ?? flags.fromSet) !== undefined;
  const noValues = { setStringValues: [], setJsonValues: [], setFileValues: [] };
  const from = await openSource(first, {
    ...sourceOptions,
    ...(hasOwnValues && { ...noValues, valuesFiles: flags.fromValues, setValues: flags.fromSet }),
    releaseVersion: undefined,
    chartVersion: flags.fromVersion,
    repo: repoFor(first),
    verify: undefined,
    ignoreForeign: true,
  });
  const to = await openSource(second, { ...sourceOptions, repo: repoFor(second) });
  const objects = flags.objects === undefined ? undefined : await readObjects(flags.objects);
  return { from, to, options: { ...options, objects, inheritsValues: hasOwnValues } };
}

/** The formats that a CI system reads, and that need only the findings. */
async function printForCi(result: CheckResult, format: string, source: string): Promise<void> {
  const place = { source, root: process.cwd() };
  if (format === "gitlab") return printJson((await import("../report/check-gitlab.js")).checkGitlab(result, place));
  const { checkSarif } = await import("../report/check-sarif.js");
  const { ALL_RULES: rules } = await import("../../core/checks/rules.js");
  printJson(checkSarif(result, { version: manifest.version, rules, ...place }));
}

async function printReport(report: CheckReport, flags: CheckFlags, sources: string[]): Promise<void> {
  const format = flags.output;
  if (format === "text") return print(checkText(report, painterFor(process.stdout), verbosityOf(flags)));
  if (format === "html") return print((await import("../report/html.js")).reportHtml(report, sources));
  if (format === "json") return printJson(report);
  if (format === "markdown") return print((await import("../report/check-markdown.js")).checkMarkdown(report));
  if (format !== "junit") return printForCi(report, format, sources.at(-1) ?? "");
  const name = titleOf({ report, sources: sources.map(shownLocation) });
  print((await import("../report/check-junit.js")).checkJunit([{ ...report, name }], flags.failOn));
}

async function printDeclarations(report: DeclarationsReport, flags: CheckFlags, path: string): Promise<void> {
  const format = flags.output;
  const { changeCell, declarationName, declarationsText, placeOfDeclaration } = await import(
    "../report/declarations-text.js"
  );
  if (format === "text") return print(declarationsText(report, painterFor(process.stdout), verbosityOf(flags)));
  if (format === "html") return print((await import("../report/html.js")).declarationsHtml(report));
  if (format === "json") return printJson(report);
  if (format === "markdown")
    return print((await import("../report/declarations-markdown.js")).declarationsMarkdown(report));
  if (format !== "junit") return printForCi(report, format, path);
  const cases = report.declarations.map((each) => ({
    ...each,
    name: `${declarationName(each)}, ${changeCell(each)} (${placeOfDeclaration(each, report.declarations)})`,
  }));
  print((await import("../report/check-junit.js")).checkJunit(cases, flags.failOn));
}

/** A declaration says all of this itself. */
const NOT_WITH_BASE =
  /^--(?:release|installer|from-|objects|reference|values|set|re(?:use|set)-values|version|devel|repo|verify|keyring|skip-crds|api-versions|watch-namespace)/;

async function checkBase(base: string, path: string, command: Command): Promise<void> {
  const flags = command.optsWithGlobals<CheckFlags>();
  const stray = command.options.find(
    (option) => NOT_WITH_BASE.test(option.long ?? "") && command.getOptionValueSource(option.attributeName()) === "cli",
  );
  if (stray) throw new InputError(`${stray.long} does not go with --base, where each declaration has its own settings`);
  const { checkDeclarations } = await import("../../engine/operations/declarations/check-declarations.js");
  const options = {
    ...(await ruleOptionsOf(flags)),
    kubeVersion: flags.kubeVersion,
    details: flags.output === "html",
    signal: interruptionSignal(),
  };
  const report = await (flags.live
    ? withCluster(flags, ({ cluster }) => checkDeclarations(base, path, { ...options, cluster }))
    : checkDeclarations(base, path, options));
  await printDeclarations(report, flags, path);
  if (isFailure(report.verdict, flags.failOn)) process.exitCode = 1;
}

/** Prints the report, and sets the exit status by its verdict. */
export async function concludeCheck(
  result: CheckReport,
  first: string,
  second: string | undefined,
  flags: CheckFlags,
): Promise<void> {
  if (!flags.quiet) sayValuesOrigin(result);
  await printReport(result, flags, second === undefined ? [first] : [first, second]);
  if (isFailure(result.verdict, flags.failOn)) process.exitCode = 1;
}

async function resultOf({ from, to, options }: Sides, flags: CheckFlags): Promise<CheckReport> {
  if (from) return (await import("../../engine/operations/check.js")).checkOffline(from, to, options);
  const { checkCluster } = await import("../../engine/operations/check-cluster.js");
  return withCluster(flags, ({ cluster, signal }) => checkCluster(cluster, to, { ...options, signal }));
}

/** The arguments and flags that `check` and `rehearse` share. */
export function addCheckArguments(command: Command): Command {
  command
    .usage(`[options] <source> <to>\n       pawl ${command.name()} [options] <source>`)
    .argument("<source>", "the new version, to check against the cluster; or, with [to], the old version")
    .argument("[to]", "the new version, to check against the old one with no cluster")
    .option("--release <name>", "the release's name (default: inferred from the cluster)")
    .option(
      "--installer <name>",
      "whose upgrade to judge: pawl, helm, helm3, flux or argocd (default: the release's own; offline, pawl)",
    )
    .option("--from-values <file>", "offline, a values file of the old chart alone (repeatable)", collect)
    .option("--from-set <key=value>", "offline, a value of the old chart alone (repeatable)", collect)
    .option("--from-version <version>", "offline, the old chart's version in its repository")
    .option("--objects <path>", "offline, the objects that exist, such as the output of kubectl get -o yaml")
    .option(
      "--kube-version <version>",
      "the Kubernetes version to check for (default: the cluster's, or offline the newest known)",
    )
    .addOption(failOnOption())
    .addOption(outputOption("markdown", "sarif", "html", "junit", "gitlab"));
  return addRuleFlags(addSourceFlags(command));
}

export function registerCheck(program: Command): void {
  const command = program
    .command("check")
    .description("Say what an upgrade would break: from one source to another, or from the cluster to a source");
  addCheckArguments(command)
    .usage(`${command.usage()}\n       pawl check [options] --base <ref> <path>`)
    .option(
      "--base <ref>",
      "check what Flux, Argo CD or helmfile would install under the path, from this git revision to the working tree",
    )
    .option("--live", "with --base, hold each changed installation against the cluster");
  command.action(async (first: string, second: string | undefined) => {
    const flags = command.optsWithGlobals<CheckFlags>();
    if (flags.base !== undefined && second !== undefined) throw new InputError("--base takes one path");
    if (flags.base !== undefined) return checkBase(flags.base, first, command);
    if (flags.live) throw new InputError('--live goes with --base; "pawl check SOURCE" always reads the cluster');
    await concludeCheck(await resultOf(await openSides(first, second, flags), flags), first, second, flags);
  });
}
