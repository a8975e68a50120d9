import { groupBy } from "../../model/group-by.js";
import type { ReportedStep } from "../../model/plan-report.js";

/** Steps that one box of a plan's picture stands for. */
export interface Stage {
  steps: [ReportedStep, ...ReportedStep[]];
  /** The indexes of the stages that it directly follows, which all come before it. */
  after: number[];
  /** Whether it has a point of no return, or follows one. */
  isPastReturn: boolean;
}

const MOST_STAGES = 60;
const MOST_BANDS = 30;

/** A checkpoint has the depth of what it joins. Steps come after those that they follow. */
function depthsOf(steps: readonly ReportedStep[]): Map<string, number> {
  const depths = new Map<string, number>();
  for (const { id, action, after } of steps) {
    const deepest = after.reduce((most, each) => Math.max(most, depths.get(each) ?? 0), 0);
    depths.set(id, deepest + Number(action !== "checkpoint"));
  }
  return depths;
}

/** Steps of one depth share a box, and those of no return another. If that makes too many, several depths share one. */
function groupsOf(steps: readonly ReportedStep[]): Stage["steps"][] {
  const depths = depthsOf(steps);
  const depthOf = ({ id }: ReportedStep): number => depths.get(id) ?? 0;
  const work = steps.filter(({ action }) => action !== "checkpoint").sort((a, b) => depthOf(a) - depthOf(b));
  const fine = groupBy(work, (step) => `${depthOf(step)} ${step.noReturn !== undefined}`);
  if (fine.size <= MOST_STAGES) return [...fine.values()];
  const span = Math.ceil(work.reduce((most, step) => Math.max(most, depthOf(step)), 0) / MOST_BANDS);
  // A band begins at the first point of no return, so that the line across the picture stays true.
  const threshold = work.find(({ noReturn }) => noReturn);
  const origin = threshold ? depthOf(threshold) : 1;
  return [...groupBy(work, (step) => Math.floor((depthOf(step) - origin) / span)).values()];
}

/** A plan of any size as a graph of at most sixty boxes, without the links that others imply. */
export function stagesOf(steps: readonly ReportedStep[]): Stage[] {
  const groups = groupsOf(steps);
  const homes = new Map(groups.flatMap((group, index) => group.map(({ id }) => [id, [index]] as [string, number[]])));
  const homesOf = (ids: readonly string[]): number[] => [...new Set(ids.flatMap((id) => homes.get(id) ?? []))];
  for (const { id, action, after } of steps) if (action === "checkpoint") homes.set(id, homesOf(after));
  const stages: Stage[] = [];
  const ancestors: Set<number>[] = [];
  for (const [index, group] of groups.entries()) {
    const direct = homesOf(group.flatMap(({ after }) => after)).filter((each) => each < index);
    const implied = new Set(direct.flatMap((each) => [...(ancestors[each] ?? [])]));
    ancestors.push(new Set([...implied, ...direct]));
    stages.push({
      steps: group,
      after: direct.filter((each) => !implied.has(each)),
      isPastReturn: group.some(({ noReturn }) => noReturn) || direct.some((each) => stages[each]?.isPastReturn),
    });
  }
  return stages;
}
