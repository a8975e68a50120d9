import type { SourceKind } from "../../core/release/release.js";
import type { Image } from "../../io/oci/image.js";
import type { InputFile } from "./input/files.js";
import type { Located } from "./manifests.js";
import type { Source, SourceOptions } from "./source.js";

/** Opens what a type of source has recognised as its own. */
export type Opener = (options: SourceOptions) => Source | Promise<Source>;
type Recognized = Opener | undefined | Promise<Opener | undefined>;

/** Files that no type has recognised by a name. `folder` holds them, and `name` is what the user gave. */
export interface LooseFiles {
  name: string;
  folder: string;
  files: readonly InputFile[];
  /** Parses them, once. Gives the files that hold nothing too. */
  parse(): { documents: Located[]; emptyFiles: string[] };
}

/** One kind of source. It is asked about the inputs for which it has a method, and loads its code only to open one. */
export interface SourceType {
  kind: SourceKind;
  /** In a sentence: `a Helm chart`. */
  description: string;
  /** The options that only this type takes, each with its flag. */
  flags?: Partial<Record<keyof SourceOptions, string>>;
  /** The names of the files that make a folder this type's. Such a file stands for its folder. */
  markers?: readonly string[];
  openMarked?(marker: string, options: SourceOptions): Promise<Source>;
  inRepository?(location: string, options: SourceOptions): Recognized;
  inFolder?(folder: string, names: readonly string[]): Recognized;
  inFile?(file: InputFile): Recognized;
  inImage?(image: Image, location: string): Recognized;
  inFiles?(files: LooseFiles): Recognized;
}
