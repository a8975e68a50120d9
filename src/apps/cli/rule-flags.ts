import { type Command, InvalidArgumentError, Option } from "commander";
import { parseWaiver } from "../../core/checks/waivers.js";
import type { RuleOptions } from "../../engine/operations/assess.js";
import type { EvidenceOptions, ImageFiles, LocalImage } from "../../engine/operations/evidence.js";
import { collect, type SourceFlags, sourceOptionsOf } from "./flags.js";

export interface EvidenceFlags extends SourceFlags {
  reference?: string;
  pullImages?: boolean;
  imageFiles?: ImageFiles[];
  image?: LocalImage[];
}

function collectImageFiles(text: string, earlier: ImageFiles[] = []): ImageFiles[] {
  const [, image, directory] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!image || !directory) throw new InvalidArgumentError("Give IMAGE=DIR, where DIR holds watches.yaml.");
  return [...earlier, { image, directory }];
}

function collectImages(text: string, earlier: LocalImage[] = []): LocalImage[] {
  const [, image, path] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!image || !path) throw new InvalidArgumentError("Give IMAGE=PATH.");
  return [...earlier, { image, path }];
}

export function imageOption(): Option {
  const meaning = "an image to rehearse with: an OCI layout, a docker save archive or a root file system (repeatable)";
  return new Option("--image <image=path>", meaning).argParser(collectImages);
}

/** The flags that let the rules learn about the operator's code. */
function addEvidenceFlags(command: Command): Command {
  return command
    .option("--reference <source>", "the upstream release of the new version, whose permissions it is taken to need")
    .option(
      "--pull-images",
      "ask registries whether the images exist, and fetch the operator's, to read or to rehearse",
    )
    .option("--image-files <image=dir>", "a folder that holds an image's watches.yaml (repeatable)", collectImageFiles);
}

async function evidenceOptionsOf(flags: EvidenceFlags): Promise<EvidenceOptions> {
  const { reference, pullImages, imageFiles, image: images } = flags;
  if (reference === undefined) return { pullImages, imageFiles, images };
  const { openSource } = await import("../../inputs/sources/open.js");
  // Values decide which roles a chart has, so they hold for the reference too.
  return {
    reference: await openSource(reference, {
      ...sourceOptionsOf(flags),
      repo: undefined,
      verify: undefined,
      ignoreForeign: true,
    }),
    pullImages,
    imageFiles,
    images,
  };
}

export interface WaiverFlags {
  handover?: boolean;
  allow?: string[];
  config?: string;
}

export interface RuleFlags extends EvidenceFlags, WaiverFlags {}

export function addWaiverFlags(command: Command): Command {
  return command
    .option("--no-handover", "block an upgrade whose new pod must wait for the old one to stop")
    .option(
      "--allow <rule[:object]>",
      "waive a rule's findings, or one object's, as in crd-removed:crd/NAME (repeatable)",
      collect,
    )
    .option("--config <file>", "a YAML file that lists waivers, as --allow gives them");
}

/** The flags of every command that runs the rules on one release. */
export function addRuleFlags(command: Command): Command {
  return addWaiverFlags(addEvidenceFlags(command));
}

export async function waiverOptionsOf(flags: WaiverFlags): Promise<Pick<RuleOptions, "handover" | "waivers">> {
  const { WAIVABLE_NAMES } = await import("../../core/checks/rules.js");
  const config =
    flags.config === undefined
      ? undefined
      : await (await import("../../engine/operations/config-file.js")).readConfig(flags.config);
  return {
    handover: flags.handover,
    waivers: [...(config?.waivers ?? []), ...(flags.allow ?? []).map((text) => parseWaiver(text, WAIVABLE_NAMES))],
  };
}

export async function ruleOptionsOf(flags: RuleFlags): Promise<RuleOptions> {
  return { ...(await waiverOptionsOf(flags)), ...(await evidenceOptionsOf(flags)) };
}
