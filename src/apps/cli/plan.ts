import type { Command } from "commander";
import { InputError } from "../../core/primitives/index.js";
import type { PlanReport } from "../../core/release/reports/plan-report.js";
import { planText } from "../report/plan-text.js";
import { painterFor } from "../report/terminal-text.js";
import { withCluster } from "./connection.js";
import {
  addSourceFlags,
  type ClusterFlags,
  type OutputFlags,
  outputOption,
  type SourceFlags,
  sourceOptionsOf,
  verbosityOf,
} from "./flags.js";
import { addReleaseFlags, type ReleaseFlags, releaseOptionsOf } from "./operation-flags.js";
import { print, printJson, sayValuesOrigin } from "./streams.js";

interface Flags extends ClusterFlags, ReleaseFlags, SourceFlags, OutputFlags {
  offline?: boolean;
  kubeVersion?: string;
  showSecrets?: boolean;
}

export async function printPlan(
  report: PlanReport,
  flags: OutputFlags,
  sources: string[] = [],
  withSteps = true,
): Promise<void> {
  const { output } = flags;

  if (!flags.quiet) sayValuesOrigin(report);
  if (output === "json") printJson(report);
  else if (output === "html") print((await import("../report/html.js")).reportHtml(report, sources));
  else print(planText(report, painterFor(process.stdout), verbosityOf(flags), withSteps));
  if (report.verdict === "block") process.exitCode = 1;
}

async function reportOf(name: string, location: string, flags: Flags): Promise<PlanReport> {
  const { offline, kubeVersion, showSecrets } = flags;
  // A pipe or a file is how a credential reaches a CI log or a pull request.
  if (showSecrets && (flags.output !== "text" || !process.stdout.isTTY))
    throw new InputError("--show-secrets works only with text output on a terminal");
  if (kubeVersion !== undefined && !offline)
    throw new InputError("--kube-version is for --offline; a cluster has its own");
  const needsCluster = (["adopt", "repair"] as const).find((flag) => offline && flags[flag]);
  if (needsCluster) throw new InputError(`--${needsCluster} needs a cluster, and --offline plans a first install`);
  const { plan, planOffline } = await import("../../engine/operations/plan.js");
  const { openSource } = await import("../../inputs/sources/open.js");
  const choices = { ...(await releaseOptionsOf(flags)), details: flags.output === "html", showSecrets };
  const source = await openSource(location, sourceOptionsOf(flags));
  if (offline)
    return planOffline({ name, namespace: flags.namespace ?? "default" }, source, { ...choices, kubeVersion });
  return withCluster(flags, ({ cluster, namespace, signal }) =>
    plan(cluster, { name, namespace }, source, { ...choices, signal }),
  );
}

function addPlanning(command: Command, withSteps: boolean): void {
  command
    .argument("<name>", "the release's name")
    .argument(
      "<source>",
      "manifests, a kustomize folder, a chart, a bundle or a payload: a path, -, REPO/CHART, https://… or oci://…",
    )
    .option("--adopt", "take over what kubectl, Helm or OLM installed")
    .option("--offline", "plan a first install, with no cluster")
    .option("--kube-version <version>", "with --offline, the Kubernetes version to plan for")
    .option("--show-secrets", "show credentials in the diff; only as text on a terminal")
    .addOption(outputOption("html"));
  // The helm-diff plugin's users write `diff upgrade NAME CHART`.
  if (!withSteps) command.showHelpAfterError("Usage: pawl diff NAME SOURCE");
  addSourceFlags(addReleaseFlags(command)).action(async (name: string, source: string) => {
    const flags = command.optsWithGlobals<Flags>();
    await printPlan(await reportOf(name, source, flags), flags, [source], withSteps);
  });
}

export function registerPlan(program: Command): void {
  addPlanning(
    program.command("plan").description("Show the findings, steps and diff of an apply, and write nothing"),
    true,
  );
  addPlanning(program.command("diff").description("Show what an apply would change: a plan without its steps"), false);
}
