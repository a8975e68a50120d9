import { type Command, InvalidArgumentError } from "commander";
import type { EvidenceOptions, ImageFiles } from "../../engine/operations/evidence.js";
import { type SourceFlags, sourceOptionsOf } from "./flags.js";

export interface EvidenceFlags extends SourceFlags {
  reference?: string;
  pullImages?: boolean;
  imageFiles?: ImageFiles[];
}

function collectImageFiles(text: string, earlier: ImageFiles[] = []): ImageFiles[] {
  const [, image, directory] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!image || !directory) throw new InvalidArgumentError("Give IMAGE=DIR, where DIR holds watches.yaml.");
  return [...earlier, { image, directory }];
}

/** The flags that let the rules learn about the operator's code. */
export function addEvidenceFlags(command: Command): Command {
  return command
    .option("--reference <source>", "the upstream release of the new version, whose permissions it is taken to need")
    .option("--pull-images", "ask registries whether the images exist, and read what the operator's image needs")
    .option("--image-files <image=dir>", "a folder that holds an image's watches.yaml (repeatable)", collectImageFiles);
}

export async function evidenceOptionsOf(flags: EvidenceFlags): Promise<EvidenceOptions> {
  const { reference, pullImages, imageFiles } = flags;
  if (reference === undefined) return { pullImages, imageFiles };
  const { openSource } = await import("../../inputs/sources/open.js");
  // Values decide which roles a chart has, so they hold for the reference too.
  return {
    reference: await openSource(reference, { ...sourceOptionsOf(flags), ignoreForeign: true }),
    pullImages,
    imageFiles,
  };
}
