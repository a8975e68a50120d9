import { type Command, InvalidArgumentError, Option } from "commander";
import { durationOf } from "../model/duration.js";
import type { SourceOptions } from "../sources/source.js";

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
  as?: string;
  asGroup?: string[];
}

export interface SourceFlags {
  values?: string[];
  set?: string[];
  setString?: string[];
  watchNamespace?: string[];
  releaseVersion?: string;
}

export interface OutputFlags {
  output: string;
}

/** Makes a flag repeatable. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** A timer of Node fires at once when it is set for longer. */
const LONGEST_MS = 2 ** 31 - 1;

/** `90s`, `5m`, `1h30m` or `0`, in milliseconds. */
export function parseDuration(text: string): number {
  const milliseconds = durationOf(text);
  if (milliseconds === undefined) throw new InvalidArgumentError("Give a duration such as 90s, 5m or 0.");
  if (milliseconds > LONGEST_MS) throw new InvalidArgumentError("The longest duration is 596h.");
  return milliseconds;
}

/** They stand on the program, so that they may come before or after the command, as with kubectl. */
export function addClusterFlags(program: Command): Command {
  return program
    .option("--kubeconfig <path>", "the kubeconfig file (default: $KUBECONFIG, or ~/.kube/config)")
    .option("--context <name>", "the kubeconfig context")
    .option("-n, --namespace <name>", "the release's namespace (default: the context's)")
    .option("--as <user>", "act as this user")
    .option("--as-group <group>", "act as a member of this group (repeatable)", collect);
}

export function addSourceFlags(command: Command): Command {
  return command
    .option("-f, --values <file>", "a Helm values file (repeatable)", collect)
    .option("--set <key=value>", "a Helm value (repeatable)", collect)
    .option("--set-string <key=value>", "a Helm value that stays text (repeatable)", collect)
    .option("--watch-namespace <name>", "a namespace that a bundle's operator watches (repeatable)", collect)
    .option("--release-version <version>", "the version to record, in place of the source's own");
}

export function sourceOptionsOf(flags: SourceFlags): SourceOptions {
  return {
    valuesFiles: flags.values,
    setValues: flags.set,
    setStringValues: flags.setString,
    watchNamespaces: flags.watchNamespace?.flatMap((names) => names.split(",")),
    releaseVersion: flags.releaseVersion,
  };
}

export function outputOption(...moreFormats: string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(["text", "json", ...moreFormats]).default("text");
}
