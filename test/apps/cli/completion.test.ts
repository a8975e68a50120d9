import { execFileSync } from "node:child_process";
import { Command } from "commander";
import { expect, test } from "vitest";
import { addClusterFlags, outputOption } from "../../../src/apps/cli/flags.js";
import { suggestionsFor } from "../../../src/apps/cli/suggestions.js";
import { CLI, runPawl } from "../../support/pawl.js";

const program = addClusterFlags(new Command("pawl").configureHelp({ showGlobalOptions: true }));
program.command("fire <name> <source>").option("--dry-run").option("--config <file>").addOption(outputOption());
program.command("compare <source> [to]");
program.command("secret", { hidden: true });
program.command("kiln").command("list").option("--file-count <count>");

test.each<[string, string[] | "files"]>([
  ["", ["fire", "compare", "kiln", "help"]],
  ["-n fire k", ["kiln"]],
  ["kiln ", ["list", "help"]],
  ["help f", ["fire"]],
  ["absent ", []],
  ["fire --c", ["--config", "--context"]],
  ["fire -o ", ["text", "json"]],
  ["fire --output=j", ["--output=json"]],
  ["fire --config ", "files"],
  ["fire --config=", "files"],
  ["kiln list --file-count ", []],
  ["fire -o json --dry-run ", []],
  ["fire --output=json a -n shop ", "files"],
  ["fire a - ", []],
  ["fire -- a --d", "files"],
  ["compare a ", "files"],
])("after %j come %j", (line, expected) => {
  const found = suggestionsFor(program, line.split(" "));
  expect(found === "files" ? found : found.map(({ word }) => word)).toEqual(expected);
});

const IN_BASH = `
pawl() { "$NODE" "$CLI" "$@"; }
compopt() { files=; }
eval "$(pawl completion bash)"
COMP_LINE=$1 COMP_POINT=\${#1} COMP_WORDS=("\${@:2}") COMP_CWORD=$(($# - 2)) files=FILES
$(complete -p pawl | sed 's/.*-F \\([^ ]*\\).*/\\1/')
echo "\${COMPREPLY[@]}" $files`;

test.each([
  ["pawl catalog a", "audit"],
  ["pawl check --output=", "text json markdown sarif html junit gitlab"],
  ["pawl apply --set a=b shop ", "FILES"],
  ["pawl check oci://a:1 ", "FILES"],
  ["pawl history ", ""],
])("bash completes %j with %j", (line, expected) => {
  const words = line.split(/ |(?=[=:])|(?<=[=:])/);
  const env = { ...process.env, NODE: process.execPath, CLI };
  expect(execFileSync("bash", ["-c", IN_BASH, "bash", line, ...words], { env, encoding: "utf8" }).trim()).toBe(
    expected,
  );
});

test("names the shells that it knows", async () => {
  expect(await runPawl(["completion", "csh"])).toMatchObject({
    status: 2,
    stdout: "",
    stderr: expect.stringContaining("bash, zsh, fish"),
  });
});
