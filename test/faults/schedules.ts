// A schedule is a line of text: a scenario, an ordeal, and its seed or the request that it strikes.
import { createHash } from "node:crypto";
import { BROKER } from "./broker.js";
import { COMMANDS } from "./commands.js";
import { isCreation, isOnLease, isWrite, type Sent } from "./requests.js";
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

/** In how many schedules a fault must strike, if the run is to prove anything. */
export const FEWEST = ASKED.includes("soak") ? 1000 : 1;

const STORMS = 40;
const WHEN_COSTLY = 10;
const RESTARTS = 2;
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

function schedulesOf(scenario: Scenario, sent: Sent[], extent: string): Schedule[] {
  const at = (ordeal: string, keep: (request: Sent["request"]) => boolean) =>
    shuffled(sent.filter(({ request }) => keep(request)).map(({ name }) => ({ scenario, ordeal, at: name })));
  // Each scenario has seeds of its own, and in the quick subset another kind of fault.
  const first = SEED * 1000 + SCENARIOS.indexOf(scenario) * (STORMS + 1);
  const storms = Array.from({ length: STORMS }, (_, index) => ({ scenario, ordeal: "storm", at: `${first + index}` }));
  const isWork = (request: Sent["request"]) => isWrite(request) && !isOnLease(request);
  if (extent === "quick") {
    const pauses = at(
      "pause",
      (request) => isWork(request) && !isCreation(request) && PAUSED_IN_QUICK.includes(scenario.name),
    );
    return [pauses, at("kill", isWork), storms].flatMap((list) => list.slice(0, 1));
  }
  // A census also lists the kinds of other runs, which are gone by the next.
  const isOwn = ({ path }: Sent["request"]) => !path.includes(".example.com/") || path.includes(sent[0]!.home);
  const cut = (list: Schedule[]) => (extent === "soak" && scenario.isCostly ? list.slice(0, WHEN_COSTLY) : list);
  return [
    ...at("kill", isWrite),
    ...cut(at("kill", (request) => !isWrite(request) && isOwn(request))),
    ...at("pause", isWrite),
    ...cut(storms),
    ...at("restart", isWork).slice(0, RESTARTS),
  ];
}

async function matching(calmRun: CalmRun, asked: string): Promise<Schedule[]> {
  const [name, ordeal, ...rest] = asked.split(" ");
  const scenarios = SCENARIOS.filter((scenario) => ["quick", "soak", scenario.name].includes(name!));
  if (scenarios.length === 0) throw new Error(`PAWL_FAULTS names no scenario: ${asked}`);
  if (rest.length > 0) return [{ scenario: scenarios[0]!, ordeal: ordeal!, at: rest.join(" ") }];
  const lists = scenarios.map(async (scenario) => schedulesOf(scenario, (await calmRun(scenario)).sent, name!));
  return (await Promise.all(lists)).flat().filter((schedule) => !ordeal || schedule.ordeal === ordeal);
}

export async function askedSchedules(calmRun: CalmRun): Promise<Schedule[]> {
  return shuffled((await Promise.all(ASKED.map((asked) => matching(calmRun, asked)))).flat());
}
