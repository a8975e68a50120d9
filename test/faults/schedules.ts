// A schedule is a line of text: a scenario, an ordeal, and its seed or the request that it strikes.
import { createHash } from "node:crypto";
import { BROKER } from "./broker.js";
import { COMMANDS } from "./commands.js";
import { isOnLease, isWrite, type Sent } from "./requests.js";
import type { Scenario } from "./scenario.js";
import { SUBSCRIPTION } from "./subscription.js";

export interface Schedule {
  scenario: Scenario;
  ordeal: string;
  at: string;
}

type CalmRun = (scenario: Scenario) => Promise<{ sent: Sent[] }>;

const SCENARIOS = [...COMMANDS, SUBSCRIPTION, ...BROKER];

/**
 * `quick`, `soak`, the start of some schedules such as `repair kill`, or one whole schedule. Several may be given, with
 * semicolons.
 */
const ASKED = (process.env.PAWL_FAULTS ?? "quick").split(";").map((each) => each.trim());
/** Another gives other storms, and another quick sample. */
const SEED = Number(process.env.PAWL_FAULTS_SEED ?? 1);

const STORMS = 30;
const RESTARTS = 3;
const PAUSED_IN_QUICK = ["upgrade", "uninstall", "provision"];

export const textOf = ({ scenario, ordeal, at }: Schedule) => `${scenario.name} ${ordeal} ${at}`;

/** The order depends on the seed and on each one's own text, so a poll more or less moves no other. */
function shuffled(schedules: Schedule[]): Schedule[] {
  const rankOf = (schedule: Schedule) =>
    createHash("sha256")
      .update(`${SEED} ${textOf(schedule)}`)
      .digest("hex");
  return schedules.toSorted((a, b) => rankOf(a).localeCompare(rankOf(b)));
}

function schedulesOf(scenario: Scenario, sent: Sent[], isQuick: boolean): Schedule[] {
  const all = (ordeal: string, ats: string[]) => shuffled(ats.map((at) => ({ scenario, ordeal, at })));
  const names = (keep: (request: Sent["request"]) => boolean) =>
    sent.filter(({ request }) => keep(request)).map(({ name }) => name);
  // Each scenario has seeds of its own.
  const first = SEED * 1000 + SCENARIOS.indexOf(scenario) * (STORMS + 1);
  const storms = Array.from({ length: STORMS }, (_, index) => ({ scenario, ordeal: "storm", at: `${first + index}` }));
  const work = names((request) => isWrite(request) && !isOnLease(request));
  if (isQuick) {
    const pauses = PAUSED_IN_QUICK.includes(scenario.name)
      ? all(
          "pause",
          work.filter((name) => !name.startsWith("POST")),
        )
      : [];
    return [pauses, all("kill", work), storms].flatMap((list) => list.slice(0, 1));
  }
  // A census also lists the kinds of other runs, which are gone by the next.
  const own = names(({ path }) => !path.includes(".example.com/") || path.includes(sent[0]!.home));
  return [...all("kill", own), ...all("pause", names(isWrite)), ...storms, ...all("restart", work).slice(0, RESTARTS)];
}

async function matching(calmRun: CalmRun, asked: string): Promise<Schedule[]> {
  const [name, ordeal, ...rest] = asked.split(" ");
  const scenarios = SCENARIOS.filter((scenario) => ["quick", "soak", scenario.name].includes(name!));
  if (scenarios.length === 0) throw new Error(`PAWL_FAULTS names no scenario: ${asked}`);
  if (rest.length > 0) return [{ scenario: scenarios[0]!, ordeal: ordeal!, at: rest.join(" ") }];
  const lists = scenarios.map(async (scenario) =>
    schedulesOf(scenario, (await calmRun(scenario)).sent, name === "quick"),
  );
  return (await Promise.all(lists)).flat().filter((schedule) => !ordeal || schedule.ordeal === ordeal);
}

export async function askedSchedules(calmRun: CalmRun): Promise<Schedule[]> {
  return shuffled((await Promise.all(ASKED.map((asked) => matching(calmRun, asked)))).flat());
}
