import { resolve } from "node:path";
import { InputError } from "../../../core/primitives/index.js";
import { complaintIn } from "../programs/complaint.js";
import { runProgram } from "../programs/run.js";
import type { SourceOptions } from "../source.js";

const BUILDERS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

/** With kustomize's safe defaults: no plugins, no Helm, and no file from outside a kustomization's folder. */
export async function build(folder: string, options: SourceOptions): Promise<Uint8Array> {
  for (const [program, command] of BUILDERS) {
    // An absolute path cannot be taken for a flag or a repository's address.
    const outcome = await runProgram(program, [command, resolve(folder)], options);
    if (outcome.kind === "succeeded") return outcome.output;
    if (outcome.kind === "failed") {
      throw new InputError(`${program} ${command} cannot build ${folder}: ${complaintIn(outcome.errors)}`);
    }
  }
  throw new InputError(`${folder} is a kustomize folder, but there is no kustomize or kubectl on PATH; install either`);
}
