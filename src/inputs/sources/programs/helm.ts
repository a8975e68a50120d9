import { InputError, messageOf, PawlError } from "../../../core/primitives/index.js";
import type { SourceOptions } from "../source.js";
import { runProgram } from "./run.js";

/** These would send helm to another cluster than pawl's, or make it print what it renders. */
const OVERRIDING_VARIABLE = /^HELM_(?:KUBE|NAMESPACE$|DEBUG$)/;

/** Runs helm, which is installed into pawl's cache if there is none. `failure` explains its standard error. */
export async function runHelm(
  args: readonly string[],
  { env: given = process.env, signal }: Pick<SourceOptions, "env" | "signal">,
  failure: (errors: string) => PawlError,
): Promise<Buffer> {
  const env = Object.fromEntries(Object.entries(given).filter(([name]) => !OVERRIDING_VARIABLE.test(name)));
  let outcome = await runProgram("helm", args, { env, signal });
  if (outcome.kind === "absent") {
    const { ensureBinaries } = await import("../../../io/sandbox/binaries.js");
    const { helm } = await ensureBinaries(["helm"], { env, signal }).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw new InputError(`a chart needs Helm 3.13 or later, there is no helm on PATH, and pawl ${messageOf(error)}`);
    });
    outcome = await runProgram(helm, args, { env, signal });
  }
  if (outcome.kind === "succeeded") return outcome.output;
  throw failure(outcome.kind === "failed" ? outcome.errors : "helm cannot be started");
}
