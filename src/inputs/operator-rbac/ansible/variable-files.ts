import { posix } from "node:path";
import { decodeLeniently } from "../../../core/primitives/index.js";
import { HOLES, SETTING, textOf } from "../partial-value.js";
import { type Frame, glob, locate, searchPath } from "./frame.js";
import { type Layer, layered, Settled } from "./variables.js";

const INVENTORY = ["group_vars/all", "host_vars/localhost"];

/** What these files may set is unknown from here on. They are read by lines, since they may not parse. */
function forgetVariablesOf({ reading: { files, budget } }: Frame, paths: readonly string[], layer: Layer): void {
  for (const path of paths) {
    const text = budget.holding(decodeLeniently(files.bytes(path)));
    for (const [, name = ""] of text.matchAll(/^(?: *["']|)(\w+)["']? *:/gm)) layer.set(name, new Settled(SETTING));
  }
}

/** A file's variables. If it cannot be told or read, those that it might hold become unknown in `layer`. */
export function variablesIn(frame: Frame, name: unknown, layer: Layer): Layer {
  const { files } = frame.reading;
  try {
    return layered(new Map(), files.yaml(locate(frame, "vars", name))?.value);
  } catch (error) {
    const pattern = textOf(name).replace(HOLES, "*");
    const candidates = glob(frame, "vars", posix.dirname(pattern).includes("*") ? posix.basename(pattern) : pattern);
    forgetVariablesOf(frame, candidates, layer);
    throw error;
  }
}

export function forgetVariablesUnder(frame: Frame, folder: unknown): void {
  const { files } = frame.reading;
  const known = textOf(folder).split(HOLES)[0] ?? "";
  const found = searchPath(frame, "vars").map((base) => files.under(files.resolve(base, known)));
  forgetVariablesOf(frame, found.find((paths) => paths.length > 0) ?? [], frame.variables.facts);
}

/** The group and host variables beside a playbook. */
export function inventoryIn({ reading: { files } }: Frame, folder: string): unknown[] {
  return INVENTORY.flatMap((name) => {
    const file = files.find([folder], ...["", ".yml", ".yaml", ".json"].map((suffix) => name + suffix));
    return file ? [file] : files.under(posix.join(folder, name)).filter((path) => /\.(?:ya?ml|json)$/.test(path));
  }).map((path) => files.yaml(path)?.value);
}
