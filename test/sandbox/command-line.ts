// The `sandbox` command alone, as a program.
import { Command } from "commander";
import { registerSandbox } from "../../src/cli/sandbox.js";
import { PawlError } from "../../src/model/errors.js";

const program = new Command("pawl");
registerSandbox(program);
try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof PawlError)) throw error;
  process.stderr.write(`${error.message}\n`);
  process.exitCode = error.exitStatus;
}
