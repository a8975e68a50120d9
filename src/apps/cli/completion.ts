import { Argument, type Command } from "commander";
import { print } from "./streams.js";

const SHELLS = ["bash", "zsh", "fish"] as const;

const SETUP = `
Add one line to the shell's start-up file:
  bash  ~/.bashrc                   eval "$(pawl completion bash)"
  zsh   ~/.zshrc, after compinit    source <(pawl completion zsh)
  fish  ~/.config/fish/config.fish  pawl completion fish | source`;

async function answer(program: Command, words: string[]): Promise<void> {
  const suggestions = (await import("./suggestions.js")).suggestionsFor(program, words);
  if (suggestions === "files") return print("files");
  const lines = suggestions.map(({ word, description }) => (description ? `${word}\t${description}` : word));
  print(["words", ...lines].join("\n"));
}

export function registerCompletion(program: Command): void {
  program
    .command("completion")
    .description("Print the script that lets a shell complete pawl's commands and flags")
    .addArgument(new Argument("<shell>", "the shell").choices(SHELLS))
    .addHelpText("after", SETUP)
    .action(async (shell: (typeof SHELLS)[number]) => print((await import("./completion-scripts.js")).SCRIPTS[shell]));
  program.command("__complete [words...]", { hidden: true }).action((words: string[]) => answer(program, words));
}
