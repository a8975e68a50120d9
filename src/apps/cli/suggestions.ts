import type { Command, Option } from "commander";

export interface Suggestion {
  word: string;
  description?: string;
}

/** Paths are left to the shell, which knows how to quote them. */
export type Suggestions = "files" | Suggestion[];

/** Where a command line stands after some whole words. */
interface Position {
  command: Command;
  operands: number;
  /** A flag that is still without its value. */
  waiting?: Option;
  /** After `--`, no word is a flag. */
  isLiteral?: boolean;
}

/** A value is a path if the help's placeholder for it says so. */
const PATH_PLACEHOLDER = /\b(?:file|path|dir|folder|source|catalog)\b/;

function optionsOf(command: Command): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

function optionNamed(command: Command, flag: string): Option | undefined {
  return optionsOf(command).find(({ long, short }) => flag === long || flag === short);
}

function after({ waiting, ...position }: Position, word: string): Position {
  const { command, operands, isLiteral } = position;
  if (waiting) return position;
  if (!isLiteral && word === "--") return { ...position, isLiteral: true };
  if (!isLiteral && /^-./.test(word)) {
    const option = optionNamed(command, word);
    return option?.required ? { ...position, waiting: option } : position;
  }
  if (word === "help" && command.commands.length > 0) return position;
  const inner = operands === 0 ? command.commands.find((each) => each.name() === word) : undefined;
  return inner ? { ...position, command: inner } : { ...position, operands: operands + 1 };
}

function valuesOf(placeholder: string, choices: readonly string[] | undefined, lead = ""): Suggestions {
  if (choices) return choices.map((choice) => ({ word: lead + choice }));
  return PATH_PLACEHOLDER.test(placeholder) ? "files" : [];
}

function flagValuesOf(option: Option | undefined, lead?: string): Suggestions {
  return valuesOf(/[<[].*/.exec(option?.flags ?? "")?.[0] ?? "", option?.argChoices, lead);
}

function operandsAt({ command, operands }: Position): Suggestions {
  const inner = operands === 0 ? command.createHelp().visibleCommands(command) : [];
  if (inner.length > 0) return inner.map((each) => ({ word: each.name(), description: each.description() }));
  const [argument, first] = [command.registeredArguments[operands], command.registeredArguments[0]];
  // In `check <source> <to>`, the second is of the first one's kind.
  const isSecondSource = argument?.name() === "to" && first?.name() === "source";
  return valuesOf((isSecondSource ? first : argument)?.name() ?? "", argument?.argChoices);
}

function candidatesAt(position: Position, typed: string): Suggestions {
  const { command, waiting, isLiteral } = position;
  if (waiting) return flagValuesOf(waiting);
  if (isLiteral || !typed.startsWith("-")) return operandsAt(position);
  const [, flag] = /^(--[^=]+)=/.exec(typed) ?? [];
  if (flag) return flagValuesOf(optionNamed(command, flag), `${flag}=`);
  return optionsOf(command).map(({ long, short, description }) => ({ word: long ?? short ?? "", description }));
}

/** What the last of the words, which may be empty, could become. It reads the command tree and nothing else. */
export function suggestionsFor(program: Command, words: readonly string[]): Suggestions {
  const typed = words.at(-1) ?? "";
  const candidates = candidatesAt(words.slice(0, -1).reduce(after, { command: program, operands: 0 }), typed);
  return candidates === "files" ? candidates : candidates.filter(({ word }) => word.startsWith(typed));
}
