import { BARE_NODE, type Measurement, median, PAWL, runNode } from "./measure.js";

const ROUNDS = 21;
const MAX_TIMES_NODE = 10;

/** The two programs take turns, so that a change in the machine's load meets both. */
export async function checkOffline([from, to]: readonly string[]): Promise<Measurement> {
  if (from === undefined || to === undefined) throw new Error("check-offline needs two sources: FROM TO");
  const times: Record<"node" | "pawl", number[]> = { node: [], pawl: [] };
  for (let round = 0; round < ROUNDS; round++) {
    times.node.push((await runNode(BARE_NODE)).milliseconds);
    const run = await runNode([PAWL, "check", from, to, "-o", "json"]);
    if (!run.stdout.includes('"verdict"')) throw new Error(`the check gave no verdict: ${run.stderr}`);
    times.pawl.push(run.milliseconds);
  }
  const [node, pawl] = [median(times.node), median(times.pawl)];
  const figures = `${pawl.toFixed(0)} ms against ${node.toFixed(0)} ms, medians of ${ROUNDS}`;
  return {
    summary: `${(pawl / node).toFixed(1)} times as long as node -e '' (${figures}); the target is ${MAX_TIMES_NODE}`,
    meetsTarget: pawl / node <= MAX_TIMES_NODE,
  };
}
