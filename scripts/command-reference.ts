import type { Command, Option } from "commander";
import { createProgram } from "../src/apps/cli/program.js";

export const REFERENCE_FILE = new URL("../docs/reference/commands.md", import.meta.url);

function leavesOf(command: Command): Command[] {
  const inner = command
    .createHelp()
    .visibleCommands(command)
    .filter((each) => each.name() !== "help");
  return inner.length === 0 ? [command] : inner.flatMap(leavesOf);
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

function row(term: string, meaning: string): string {
  return `| \`${term.replaceAll("|", "\\|")}\` | ${meaning.replace(/[|<*]/g, "\\$&")} |`;
}

function flagRows(command: Command): string[] {
  const help = command.createHelp();
  const isOwn = ({ long }: Option): boolean => long !== "--help";
  return help
    .visibleOptions(command)
    .filter(isOwn)
    .map((option) => row(option.flags, help.optionDescription(option)));
}

function table(rows: readonly string[]): string[] {
  return rows.length === 0 ? [] : ["| Argument or flag | Meaning |", "| --- | --- |", ...rows, ""];
}

/** The help of every command as one page. A flag that reads the same in several commands stands once, at the end. */
export function commandReference(): string {
  const program = createProgram();
  const commands = leavesOf(program);
  const usersOf = (line: string): Command[] => commands.filter((command) => flagRows(command).includes(line));
  const shared = new Map<string, Set<string>>();
  const sections = commands.flatMap((command) => {
    const help = command.createHelp();
    const own = flagRows(command).filter((line) => usersOf(line).length < 3 || line.includes("--output"));
    const others = flagRows(command).filter((line) => !own.includes(line));
    for (const line of others) {
      const title = usersOf(line)
        .map((user) => `\`${pathOf(user).replace("pawl ", "")}\``)
        .join(", ");
      shared.set(title, (shared.get(title) ?? new Set()).add(line));
    }
    const operands = help
      .visibleArguments(command)
      .map((each) => row(`<${each.name()}>`, help.argumentDescription(each)));
    const more = others.length > 0 ? " It also takes [shared flags](#shared-flags)." : "";
    const usage = `${pathOf(command)} ${command.usage()}`.replace(/\n +/g, "\n    ");
    return [
      `## ${pathOf(command)}`,
      "",
      `    ${usage}`,
      "",
      `${command.description()}.${more}`,
      "",
      ...table([...operands, ...own]),
    ];
  });
  return [
    "# Commands",
    "",
    "`npm run docs` writes this page from `pawl --help`. See also the [JSON output](json.md), the",
    "[exit statuses](../guide/apply.md#exit-status) and the [permissions](access.md#permissions) that each",
    "command needs.",
    "",
    ...sections,
    "## Shared flags",
    "",
    "### Every command",
    "",
    ...table(flagRows(program)),
    ...[...shared].flatMap(([title, rows]) => [`### ${title}`, "", ...table([...rows])]),
  ].join("\n");
}
