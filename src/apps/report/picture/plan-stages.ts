import { groupBy } from "../../../core/primitives/index.js";
import type { ReportedStep } from "../../../core/release/reports/plan-report.js";

/** Steps that one box of a plan's picture stands for. */
export interface Stage {
  steps: [ReportedStep, ...ReportedStep[]];
  /** The indexes of the stages that it directly follows, which all come before it. */
  after: number[];
  /** How many of its steps follow none of its others. */
  starts: number;
  /** Whether it has a point of no return, or follows one. */
  isPastReturn: boolean;
}

const MAX_STAGES = 60;
const MAX_BANDS = 30;
const MAX_LANES = 3;

const isWork = ({ action }: ReportedStep): boolean => action !== "checkpoint";

/** A checkpoint has the depth of what it joins. Steps come after those that they follow. */
function depthsOf(steps: readonly ReportedStep[], goesDeeper: (step: ReportedStep) => boolean): Map<string, number> {
  const depths = new Map<string, number>();
  for (const step of steps) {
    const deepest = step.after.reduce((most, each) => Math.max(most, depths.get(each) ?? 0), 0);
    depths.set(step.id, deepest + Number(isWork(step) && goesDeeper(step)));
  }
  return depths;
}

/** For each step, the first of its lane: a run of steps that wait only on each other, beside other steps. */
function laneHeadsOf(steps: readonly ReportedStep[]): Map<string, ReportedStep> {
  const depths = depthsOf(steps, () => true);
  const levels = groupBy(steps.filter(isWork), ({ id }) => depths.get(id));
  const followers = groupBy(
    steps.flatMap(({ after }) => after),
    (id) => id,
  );
  const heads = new Map<string, ReportedStep>();
  for (const step of steps.filter(isWork)) {
    const [sole = "", ...others] = step.after;
    const head =
      others.length === 0 && followers.get(sole)?.length === 1 && !step.noReturn ? heads.get(sole) : undefined;
    heads.set(step.id, head && levels.get(depths.get(head.id))?.length !== 1 ? head : step);
  }
  return heads;
}

/** Steps of one depth share a box, but for a few lanes and those of no return. If that makes too many, depths share. */
function groupsOf(steps: readonly ReportedStep[], heads: ReadonlyMap<string, ReportedStep>): Stage["steps"][] {
  const depths = depthsOf(steps, (step) => heads.get(step.id) === step);
  const depthOf = ({ id }: ReportedStep): number => depths.get(id) ?? 0;
  const work = steps.filter(isWork).sort((a, b) => depthOf(a) - depthOf(b));
  const lanes = new Set(work.flatMap((step) => (heads.get(step.id) === step ? [] : [heads.get(step.id)])));
  const boxOf = (step: ReportedStep): string => {
    const head = heads.get(step.id);
    return lanes.size <= MAX_LANES && lanes.has(head)
      ? `lane ${head?.id}`
      : `${depthOf(step)} ${head?.noReturn !== undefined}`;
  };
  const fine = [...groupBy(work, boxOf).values()];
  if (fine.length <= MAX_STAGES) return fine;
  const span = Math.ceil(work.reduce((most, step) => Math.max(most, depthOf(step)), 0) / MAX_BANDS);
  // A band begins at the first point of no return, so that the line across the picture stays true.
  const threshold = work.find(({ noReturn }) => noReturn);
  const origin = threshold ? depthOf(threshold) : 1;
  return [...groupBy(work, (step) => Math.floor((depthOf(step) - origin) / span)).values()];
}

/** A plan of any size as a graph of at most sixty boxes, without the links that others imply. */
export function stagesOf(steps: readonly ReportedStep[]): Stage[] {
  const groups = groupsOf(steps, laneHeadsOf(steps));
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
      starts: group.filter(({ after }) => !homesOf(after).includes(index)).length,
      after: direct.filter((each) => !implied.has(each)),
      isPastReturn: group.some(({ noReturn }) => noReturn) || direct.some((each) => stages[each]?.isPastReturn),
    });
  }
  return stages;
}
