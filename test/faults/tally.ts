import { groupBy } from "../../src/core/primitives/group-by.js";
import type { Verdict } from "./rig.js";

const ORDEALS = ["kill", "pause", "storm", "restart"];

/** A run in which no fault struck proves nothing, and is counted apart. */
export function tally(verdicts: Verdict[], seconds: number): string {
  const struck = verdicts.filter(({ faults, failure }) => faults.length > 0 || failure);
  const row = (name: string, some: Verdict[]) => [
    name,
    ...ORDEALS.map((ordeal) => some.filter(({ schedule }) => schedule.ordeal === ordeal).length),
    some.filter(({ failure }) => failure).length,
  ];
  const rows = [...groupBy(struck, ({ schedule }) => schedule.scenario.name)].map(([name, some]) => row(name, some));
  const faults = groupBy(
    struck.flatMap(({ faults }) => faults),
    String,
  );
  const refused = struck.reduce((sum, { staleWritesRefused = 0 }) => sum + staleWritesRefused, 0);
  return [
    ...[["", ...ORDEALS, "failed"], ...rows.sort((a, b) => `${a[0]}`.localeCompare(`${b[0]}`)), row("all", struck)].map(
      (cells) => cells.map((cell, index) => (index ? `${cell}`.padStart(9) : `${cell}`.padEnd(13))).join(""),
    ),
    `${struck.length} schedules in ${Math.round(seconds)} s, and ${verdicts.length - struck.length} more in which no fault struck.`,
    `Faults: ${[...faults].map(([kind, all]) => `${kind} ${all.length}`).join(", ")}.`,
    `Stale updates and deletes refused: ${refused}.`,
  ].join("\n");
}
