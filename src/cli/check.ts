import type { Command } from "commander";
import { InputError } from "../model/errors.js";
import type { CheckResult } from "../model/finding.js";
import { checkText } from "../report/check-text.js";
import { painterFor } from "../report/terminal-text.js";
import { withCluster } from "./connection.js";
import {
  addSourceFlags,
  type ClusterFlags,
  type OutputFlags,
  outputOption,
  type SourceFlags,
  sourceOptionsOf,
} from "./flags.js";
import { addRuleFlags, type RuleFlags, ruleOptionsOf } from "./rule-flags.js";
import { print, printJson } from "./streams.js";

interface Flags extends ClusterFlags, SourceFlags, RuleFlags, OutputFlags {
  release?: string;
  objects?: string;
  kubeVersion?: string;
}

async function resultOf(first: string, second: string | undefined, flags: Flags): Promise<CheckResult> {
  const [{ checkCluster, checkOffline }, { openSource }, { readObjects }] = await Promise.all([
    import("../engine/check.js"),
    import("../sources/open.js"),
    import("../sources/read-objects.js"),
  ]);
  const { release, namespace, kubeVersion } = flags;
  const options = { ...(await ruleOptionsOf(flags)), release, namespace, kubeVersion };
  const sourceOptions = sourceOptionsOf(flags);
  if (second === undefined) {
    if (flags.objects !== undefined)
      throw new InputError("--objects is for `pawl check FROM TO`; a cluster has its own");
    const source = await openSource(first, sourceOptions);
    return withCluster(flags, ({ cluster, signal }) => checkCluster(cluster, source, { ...options, signal }));
  }
  const [from, to] = [await openSource(first, sourceOptions), await openSource(second, sourceOptions)];
  const objects = flags.objects === undefined ? undefined : await readObjects(flags.objects);
  return checkOffline(from, to, { ...options, objects });
}

async function check(first: string, second: string | undefined, flags: Flags): Promise<void> {
  const result = await resultOf(first, second, flags);
  if (flags.output === "json") printJson(result);
  else print(checkText(result, painterFor(process.stdout)));
  if (result.verdict === "block") process.exitCode = 1;
}

export function registerCheck(program: Command): void {
  const command = program
    .command("check")
    .description("Say what an upgrade would break: from one source to another, or from the cluster to a source")
    .usage("[options] FROM TO\n       pawl check [options] SOURCE")
    .argument("<source>", "the new version, held against the cluster; or the old version, if another follows")
    .argument("[to]", "the new version, held against the old one with no cluster")
    .option("--release <name>", "the release's name (default: inferred from the cluster)")
    .option("--objects <path>", "offline, the objects that exist, such as the output of kubectl get -o yaml")
    .option("--kube-version <version>", "the Kubernetes version to check for (default: the cluster's)")
    .addOption(outputOption());
  addRuleFlags(addSourceFlags(command)).action((first: string, second: string | undefined) =>
    check(first, second, command.optsWithGlobals<Flags>()),
  );
}
