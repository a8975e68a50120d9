import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BARE_NODE, type Measurement, median, PAWL, runNode } from "../measure.js";
import { type Round, runRound, type Sample, WORKS, type Work } from "./round.js";
import { type Figures, type Target, targetsOf } from "./targets.js";
import { availableTools, type Tool } from "./tools.js";
import { writeVersion } from "./workload.js";

const OPTIONS = {
  rounds: { type: "string", default: "3" },
  tools: { type: "string" },
  scales: { type: "string", default: "1,10" },
} as const;

function mediansOf(rounds: readonly Round[]): Record<Work, Sample> {
  const ofWork = (work: Work): [Work, Sample] => {
    const of = (name: keyof Sample): number =>
      median(rounds.flatMap(({ samples }) => samples[work].map((s) => s[name])));
    const [seconds, cpuSeconds, megabytes] = [of("seconds"), of("cpuSeconds"), of("megabytes")];
    return [work, { seconds, cpuSeconds, megabytes, requests: of("requests"), writes: of("writes") }];
  };
  return Object.fromEntries(WORKS.map(ofWork)) as Record<Work, Sample>;
}

/** The tools take turns, so that a slow spell of the machine falls on all of them. */
async function compare(tools: readonly Tool[], scale: number, rounds: number): Promise<Figures> {
  const folder = await mkdtemp(join(tmpdir(), "pawl-bench-"));
  try {
    const first = await writeVersion(folder, scale, 1);
    const later = await Promise.all([2, 3, 4].map((number) => writeVersion(folder, scale, number)));
    const results = new Map(tools.map(({ name }) => [name, [] as Round[]]));
    for (let number = 1; number <= rounds; number++) {
      for (const tool of tools) {
        process.stderr.write(`${first.objects.length} objects, round ${number} of ${rounds}: ${tool.name}\n`);
        const round = await runRound(tool, [first, ...later]);
        if (tool.name === "pawl" && !round.correctsDrift) throw new Error("pawl left a manual edit in place");
        results.get(tool.name)?.push(round);
      }
    }
    return new Map([...results].map(([name, ofTool]) => [name, mediansOf(ofTool)]));
  } finally {
    await rm(folder, { recursive: true });
  }
}

async function helpTarget(): Promise<Target> {
  const [bare, help] = [[] as number[], [] as number[]];
  for (let run = 0; run < 41; run++) {
    bare.push((await runNode(BARE_NODE)).milliseconds);
    help.push((await runNode([PAWL, "--help"])).milliseconds);
  }
  return { what: "--help: time, of node -e ''", measured: median(help) / median(bare), most: 3 };
}

function tableOf(scale: number, figures: Figures): string[] {
  const cell = ({ seconds, cpuSeconds, megabytes, requests }: Sample): string =>
    `${seconds.toFixed(2)} / ${cpuSeconds.toFixed(2)} / ${megabytes.toFixed(0)} / ${requests}`;
  const row = (head: string, cells: readonly string[]): string =>
    [head.padEnd(8), ...cells.map((text) => text.padEnd(28))].join(" ").trimEnd();
  const rows = [...figures].map(([name, ofTool]) =>
    row(
      name,
      WORKS.map((work) => cell(ofTool[work])),
    ),
  );
  return ["", `Scale ${scale}: wall s / CPU s / peak MB / requests`, row("", WORKS), ...rows];
}

/** pawl beside the other installers, on a generated release and on one of ten times the size. */
export async function peers(args: readonly string[]): Promise<Measurement> {
  const { values } = parseArgs({ args: [...args], options: OPTIONS });
  const tools = (await availableTools()).filter(({ name }) => values.tools?.split(",").includes(name) ?? true);
  const results = new Map<number, Figures>();
  for (const scale of values.scales.split(",").map(Number)) {
    // Helm cannot install the larger release: its record passes the 1 MiB of a Secret.
    const able = tools.filter(({ name }) => scale === 1 || name !== "helm");
    results.set(scale, await compare(able, scale, scale === 1 ? Number(values.rounds) : 1));
  }
  const targets = [...targetsOf(results.get(1), results.get(10)), await helpTarget()];
  const verdictOf = ({ what, measured, most }: Target): string =>
    `${measured <= most ? "met   " : "MISSED"} ${what}: ${Number(measured.toFixed(2))}; at most ${most}`;
  const tables = [...results].flatMap(([scale, figures]) => tableOf(scale, figures));
  return {
    summary: [...tables, "", ...targets.map(verdictOf)].join("\n"),
    meetsTarget: targets.every(({ measured, most }) => measured <= most),
  };
}
