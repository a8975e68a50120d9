import { resolve } from "node:path";
import { InputError } from "../../../core/primitives/index.js";
import { complaintIn } from "../programs/complaint.js";
import { runProgram } from "../programs/run.js";
import type { SourceOptions } from "../source.js";

const BUILDERS = [
  ["kustomize", "build"],
  ["kubectl", "kustomize"],
] as const;

/** kubectl may wrap its error in a log line, with a time and a process id. */
function withoutLogFrame(errors: string): string {
  return errors.replace(/^E\d{4} .*?"command failed" err="(.*)"$/m, (_line, quoted: string) =>
    quoted.replaceAll('\\"', '"').replaceAll("\\n", " "),
  );
}

/**
 * With kustomize's safe defaults: no plugins, no Helm, and no file from outside a kustomization's folder. A caller that
 * has seen where those files lie may allow them, as Flux does.
 */
export async function build(
  folder: string,
  options: SourceOptions,
  { allowsOuterFiles = false } = {},
): Promise<Uint8Array> {
  // An absolute path cannot be taken for a flag or a repository's address.
  const args = [resolve(folder), ...(allowsOuterFiles ? ["--load-restrictor=LoadRestrictionsNone"] : [])];
  for (const [program, command] of BUILDERS) {
    const outcome = await runProgram(program, [command, ...args], options);
    if (outcome.kind === "succeeded") return outcome.output;
    if (outcome.kind === "failed") {
      throw new InputError(
        `${program} ${command} cannot build ${folder}: ${complaintIn(withoutLogFrame(outcome.errors))}`,
        undefined,
        {
          code: "build-failed",
        },
      );
    }
  }
  throw new InputError(`${folder} is a kustomize folder, but there is no kustomize or kubectl on PATH; install either`);
}
