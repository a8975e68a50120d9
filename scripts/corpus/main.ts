// Installs, checks, upgrades and uninstalls real operator bundles in a sandbox. See docs/dev/testing.md.
import { resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { InputError, PawlError } from "../../src/core/primitives/errors.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { courseOf, type Edge, readEdges, subsetOf } from "./edges.js";
import { runCorpus } from "./run.js";

interface Flags {
  package?: string[];
  subset?: number;
  seed: string;
  lanes: number;
  kubeconfig?: string;
  subscriptions?: boolean;
}

function parseCount(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

/** npm runs a script in the package's folder, and keeps the user's in INIT_CWD. */
function pathOf(given: string): string {
  return resolve(process.env.INIT_CWD ?? ".", given);
}

function chosenEdges(corpus: string, { package: names, subset, seed, subscriptions }: Flags): Edge[] {
  const edges = readEdges(pathOf(corpus)).filter((edge) => names?.includes(edge.package) ?? true);
  const unknown = names?.find((name) => !edges.some((edge) => edge.package === name));
  if (unknown !== undefined) throw new InputError(`${corpus} has no edge of the package ${unknown}`);
  const fitting = subscriptions ? edges.filter((edge) => courseOf(edge) === "upgrade") : edges;
  return subset ? subsetOf(fitting, subset, seed) : fitting;
}

async function main(corpus: string, flags: Flags): Promise<void> {
  const edges = chosenEdges(corpus, flags);
  // However this process ends, its sandbox ends with it.
  const sandbox = flags.kubeconfig === undefined ? await startSandbox() : undefined;
  try {
    const kubeconfig = sandbox?.kubeconfig ?? pathOf(flags.kubeconfig ?? "");
    const tally = await runCorpus(edges, {
      kubeconfig,
      lanes: flags.lanes,
      subscriptions: flags.subscriptions,
      log: console.error,
    });
    console.log(`${tally.report()}\nEdges: ${edges.length}, in ${Math.round(process.uptime())} s.`);
    if (tally.hasMisses) process.exitCode = 1;
  } finally {
    await sandbox?.stop();
  }
}

try {
  await new Command("npm run corpus --")
    .argument("<corpus>", "a folder with edges.json and bundles/")
    .option("--package <name>", "only this package's edges (repeatable)", (name, names: string[] | undefined) => [
      ...(names ?? []),
      name,
    ])
    .option("--subset <count>", "only this many edges, drawn by the seed", parseCount)
    .option("--seed <text>", "what the subset is drawn by", "1")
    .option("--lanes <count>", "how many edges run at once", parseCount, 6)
    .option("--subscriptions", "take the accepted edges through the OLM controller")
    .option("--kubeconfig <path>", "an idle sandbox to use instead of a new one")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .action(main)
    .parseAsync();
} catch (error) {
  if (!(error instanceof PawlError)) throw error;
  console.error(`corpus: ${error.message}`);
  process.exitCode = error.exitStatus;
}
