import type { Command } from "commander";
import { InputError } from "../../core/primitives/index.js";
import { CATALOG_FORMS } from "./catalog.js";
import { addSourceFlags, type SourceFlags, sourceOptionsOf } from "./flags.js";
import {
  addReleaseFlags,
  addRolloutFlags,
  type OperationFlags,
  type ReleaseFlags,
  releaseOptionsOf,
  runOperation,
} from "./operation-flags.js";
import { imageOption } from "./rule-flags.js";

interface Flags extends OperationFlags, ReleaseFlags, SourceFlags {
  rollbackOnFailure?: boolean;
  rehearse?: boolean;
  catalog?: string;
  channel?: string;
  withDependencies?: boolean;
}

async function runFromCatalog(name: string, wanted: string, location: string, flags: Flags): Promise<void> {
  const [, packageName, to] = /^([^@]+)(?:@(.+))?$/s.exec(wanted) ?? [];
  if (packageName === undefined) throw new InputError(`"${wanted}" is not PACKAGE or PACKAGE@VERSION`);
  if (flags.releaseVersion ?? flags.values ?? flags.set ?? flags.setString ?? flags.reuseValues ?? flags.resetValues) {
    throw new InputError("--release-version and Helm's values do not go with --catalog; give PACKAGE@VERSION");
  }
  if (flags.version !== undefined)
    throw new InputError("--version is for a Helm chart; with --catalog, give PACKAGE@VERSION");
  const chartFlags = [
    flags.setJson,
    flags.setFile,
    flags.repo,
    flags.devel,
    flags.verify,
    flags.skipCrds,
    flags.apiVersions,
  ];
  if (chartFlags.some(Boolean)) throw new InputError("a chart's flags do not go with --catalog");
  if (flags.profile ?? flags.featureSet ?? flags.featureGate ?? flags.exclude ?? flags.capability ?? flags.releaseImage)
    throw new InputError("a payload's flags do not go with --catalog");
  const { applyPackage } = await import("../../engine/operations/catalog/apply-package.js");
  const { asInputError, openAndWarn } = await import("./open-catalog.js");
  const { rollbackOnFailure, withDependencies, channel } = flags;
  const { watchNamespaces } = sourceOptionsOf(flags);
  const choices = { ...(await releaseOptionsOf(flags)), rollbackOnFailure, withDependencies, watchNamespaces };
  const request = { catalog: await openAndWarn(location, {}, packageName), packageName, to, channel };
  await runOperation(name, flags, (cluster, id, options) =>
    applyPackage(cluster, id, request, { ...choices, ...options }).catch(asInputError),
  );
}

async function run(name: string, location: string, flags: Flags): Promise<void> {
  if (flags.image && !flags.rehearse) throw new InputError("--image needs --rehearse");
  if (flags.rehearse && flags.catalog !== undefined)
    throw new InputError("--rehearse does not go with --catalog; give the bundle as the source");
  if (flags.catalog !== undefined) return runFromCatalog(name, location, flags.catalog, flags);
  if (flags.channel ?? flags.withDependencies) throw new InputError("--channel and --with-dependencies need --catalog");
  const apply = flags.rehearse
    ? (await import("./rehearsed-apply.js")).rehearsedApply(flags)
    : (await import("../../engine/operations/apply.js")).apply;
  const { openSource } = await import("../../inputs/sources/open.js");
  const choices = { ...(await releaseOptionsOf(flags)), rollbackOnFailure: flags.rollbackOnFailure };
  const source = await openSource(location, sourceOptionsOf(flags));
  await runOperation(name, flags, (cluster, id, options) => apply(cluster, id, source, { ...choices, ...options }));
}

export function registerApply(program: Command): void {
  const command = program
    .command("apply")
    .description("Install or upgrade a release, or resume an unfinished one")
    .argument("<name>", "the release's name")
    .argument(
      "<source>",
      "manifests, a kustomize folder, a chart, a bundle or a payload: a path, -, REPO/CHART, https://… or oci://…; with --catalog, PACKAGE[@VERSION]",
    )
    .option("--catalog <catalog>", CATALOG_FORMS)
    .option(
      "--channel <name>",
      "with --catalog, the channel, which is remembered (default: the release's, else the package's)",
    )
    .option("--with-dependencies", "with --catalog, install the operators that it needs first")
    .option("--rehearse", "rehearse on a copy first, and refuse if that finds an error or is inconclusive")
    .addOption(imageOption())
    .option("--adopt", "take over what kubectl, Helm or OLM installed")
    .option("--rollback-on-failure", "on failure, go back, unless the plan is past its point of no return");
  addSourceFlags(addReleaseFlags(addRolloutFlags(command))).action((name: string, source: string) =>
    run(name, source, command.optsWithGlobals<Flags>()),
  );
}
