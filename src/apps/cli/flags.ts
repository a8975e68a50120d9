import { type Command, InvalidArgumentError, Option } from "commander";
import { durationOf } from "../../core/primitives/index.js";
import type { PayloadOptions } from "../../inputs/sources/payload/selection.js";
import type { SourceOptions } from "../../inputs/sources/source.js";
import type { Verbosity } from "../report/terminal-text.js";

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  as?: string;
  asGroup?: string[];
}

/** What kind of cluster a payload is for. */
export interface ProfileFlags {
  profile?: string;
  featureSet?: string;
  featureGate?: string[];
  exclude?: string;
}

export interface SourceFlags extends ProfileFlags {
  capability?: string[];
  releaseImage?: string;
  values?: string[];
  set?: string[];
  setString?: string[];
  setJson?: string[];
  setFile?: string[];
  repo?: string;
  devel?: boolean;
  verify?: boolean;
  keyring?: string;
  skipCrds?: boolean;
  apiVersions?: string[];
  reuseValues?: boolean;
  resetValues?: boolean;
  version?: string;
  watchNamespace?: string[];
  releaseVersion?: string;
}

export interface OutputFlags {
  output: string;
  verbose?: boolean;
  quiet?: boolean;
}

export function verbosityOf({ verbose, quiet }: OutputFlags): Verbosity {
  if (quiet) return "quiet";
  return verbose ? "verbose" : "normal";
}

/** Makes a flag repeatable. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** A timer of Node fires at once when it is set for longer. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** `90s`, `5m`, `1h30m` or `0`, in milliseconds. */
export function parseDuration(text: string): number {
  const milliseconds = durationOf(text);
  if (milliseconds === undefined) throw new InvalidArgumentError("Give a duration such as 90s, 5m or 0.");
  if (milliseconds > MAX_TIMER_MS) throw new InvalidArgumentError("The longest duration is 596h.");
  return milliseconds;
}

export function parseRevision(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a number from "pawl history".');
  return Number(text);
}

/** They stand on the program, so that they may come before or after the command, as with kubectl. */
export function addClusterFlags(program: Command): Command {
  return program
    .option("--kubeconfig <path>", "the kubeconfig file (default: $KUBECONFIG, or ~/.kube/config)")
    .option("--context <name>", "the kubeconfig context")
    .option("-n, --namespace <name>", "the namespace to work in (default: the context's)")
    .option("--as <user>", "act as this user")
    .option("--as-group <group>", "act as a member of this group (repeatable)", collect);
}

/** The flags that `add` adds stand under a heading of their own in the help. */
function underHeading(heading: string, command: Command, add: () => void): Command {
  const earlier = command.options.length;
  add();
  for (const option of command.options.slice(earlier)) option.helpGroup(heading);
  return command;
}

const PAYLOADS = "For a release payload:";

export function addProfileFlags(command: Command): Command {
  return underHeading(PAYLOADS, command, () =>
    command
      .option("--profile <name>", "a payload's profile (default: self-managed-high-availability)")
      .option("--feature-set <name>", "a payload's feature set (default: Default)")
      .option("--feature-gate <name>", "a payload's feature gate that is on (repeatable)", collect)
      .option("--exclude <id>", "leave out a payload's manifests that are excluded for this identifier"),
  );
}

const splitAll = (lists: string[] | undefined): string[] | undefined => lists?.flatMap((list) => list.split(","));

export function profileOptionsOf({ profile, featureSet, featureGate, exclude }: ProfileFlags): PayloadOptions {
  return { profile, featureSet, featureGates: splitAll(featureGate), exclude };
}

export function addSourceFlags(command: Command): Command {
  command.option("--release-version <version>", "the version to record, in place of the source's own");
  underHeading("For a Helm chart:", command, () =>
    command
      .option("-f, --values <file>", "a Helm values file (repeatable)", collect)
      .option("--set <key=value>", "a Helm value (repeatable)", collect)
      .option("--set-string <key=value>", "a Helm value that stays text (repeatable)", collect)
      .option("--set-json <key=json>", "a Helm value, written as JSON (repeatable)", collect)
      .option("--set-file <key=path>", "a Helm value that is a file's text (repeatable)", collect)
      .option("--reuse-values", "put these values on top of the current revision's, and of its chart's defaults")
      .option("--reset-values", "use none of the current revision's values")
      .option("--version <version>", "the chart's version, or a range such as ^1.2 (default: the newest)")
      .option("--devel", "allow a prerelease as the newest version")
      .option("--repo <url>", "the repository that holds the chart")
      .option("--verify", "refuse a chart that no key of the keyring has signed")
      .option("--keyring <file>", "with --verify, the public keys (default: Helm's)")
      .option("--skip-crds", "leave out the chart's crds/")
      .option("--api-versions <api>", "an API that the chart is to see as served (repeatable)", collect),
  );
  underHeading("For an OLM bundle:", command, () =>
    command.option("--watch-namespace <name>", "a namespace that a bundle's operator watches (repeatable)", collect),
  );
  return underHeading(PAYLOADS, command, () =>
    addProfileFlags(command)
      .option("--capability <name>", "a payload's capability to enable, or None (repeatable; default: all)", collect)
      .option("--release-image <image>", "the image that a payload's folder is published as"),
  );
}

export function sourceOptionsOf(flags: SourceFlags): SourceOptions {
  return {
    valuesFiles: flags.values,
    setValues: flags.set,
    setStringValues: flags.setString,
    setJsonValues: flags.setJson,
    setFileValues: flags.setFile,
    repo: flags.repo,
    devel: flags.devel,
    verify: flags.verify,
    keyring: flags.keyring,
    skipCrds: flags.skipCrds,
    apiVersions: splitAll(flags.apiVersions),
    reuseValues: flags.reuseValues,
    resetValues: flags.resetValues,
    chartVersion: flags.version,
    watchNamespaces: splitAll(flags.watchNamespace),
    releaseVersion: flags.releaseVersion,
    ...profileOptionsOf(flags),
    capabilities: splitAll(flags.capability)?.filter((name) => name !== "None"),
    releaseImage: flags.releaseImage,
  };
}

export function outputOption(...moreFormats: string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(["text", "json", ...moreFormats]).default("text");
}

export function failOnOption(): Option {
  const option = new Option("--fail-on <severity>", "the mildest finding that makes the exit status 1");
  return option.choices(["warning", "error"]).default("error");
}

export function settleOption(): Option {
  const meaning = "how long changed workloads must stay healthy (default: 15s, and 5s in the sandbox)";
  return new Option("--settle <duration>", meaning).argParser(parseDuration);
}
