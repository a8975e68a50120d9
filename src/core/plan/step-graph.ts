import { groupKindOf } from "../k8s/object.js";
import type { ReportedStep } from "../release/reports/plan-report.js";
import type { Plan, Step, Task } from "../release/step.js";

export function reportedSteps({ steps }: Plan, done: ReadonlySet<number>): ReportedStep[] {
  return steps.map(({ id, action, object, after, afterWriteOf, noReturn }, index) => ({
    id,
    action,
    object,
    after: afterWriteOf ? [...afterWriteOf, ...after] : after,
    noReturn,
    done: done.has(index) || undefined,
  }));
}

export type PlannedTask = Task & Pick<Step, "noReturn">;

/** Tasks that run one after another, beside the other chains of their stage. */
export type Chain = readonly PlannedTask[];

/** Builds a graph out of stages, each of which starts when the one before it has ended. */
export class StepGraph {
  readonly steps: Step[] = [];
  readonly #uses = new Map<string, number>();
  #frontier = { title: "", ids: [] as string[] };

  stage(title: string, tasks: readonly (PlannedTask | Chain)[]): void {
    const chains = tasks.map((task) => ("action" in task ? [task] : task)).filter((chain) => chain.length > 0);
    if (chains.length === 0) return;
    let start = this.#frontier.ids;
    if (start.length > 1 && chains.length > 1) {
      start = [this.#add({ action: "checkpoint", title: this.#frontier.title }, start)];
    }
    this.advance(
      title,
      chains.map((chain) => this.chain(chain, start)),
    );
  }

  /** The steps that the next stage starts after. */
  get frontier(): string[] {
    return this.#frontier.ids;
  }

  /** For a stage with an order of its own. Gives the id of the chain's last step. */
  chain(tasks: Chain, after: string[], afterWriteOf: string[] = []): string {
    let last = "";
    for (const [index, task] of tasks.entries())
      last = index === 0 ? this.#add(task, after, afterWriteOf) : this.#add(task, [last]);
    return last;
  }

  /** Ends a stage with these steps. */
  advance(title: string, ids: string[]): void {
    this.#frontier = { title, ids };
  }

  #add(task: PlannedTask, after: string[], afterWriteOf: string[] = []): string {
    const { action, object } = task;
    const path = object && [groupKindOf(object).toLowerCase(), object.namespace, object.name].filter(Boolean).join("/");
    const subject = action === "checkpoint" ? task.title.replaceAll(" ", "-") : path;
    const stem = subject ? `${action}:${subject}` : action;
    const use = (this.#uses.get(stem) ?? 0) + 1;
    this.#uses.set(stem, use);
    const id = use === 1 ? stem : `${stem}#${use}`;
    this.steps.push({ id, ...task, after, ...(afterWriteOf.length > 0 && { afterWriteOf }) });
    return id;
  }
}
