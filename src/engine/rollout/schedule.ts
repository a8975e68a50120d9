import type { Step, StepOf } from "../../core/release/step.js";

/**
 * Runs each step as soon as all those before it have succeeded, and resolves when nothing more can run. `perform`
 * tells whether a step succeeded, and never rejects. A failure holds back only the steps that follow it. A step that
 * is `afterWriteOf` another starts once that has called `onWritten`, or has succeeded. Without
 * `stall`, a checkpoint's `orOnceStalled` has no effect.
 */
export function schedule(
  steps: readonly Step[],
  perform: (step: Step, index: number, onWritten: () => void) => Promise<boolean>,
  stall?: { afterMs: number; onStalled(): void },
): Promise<void> {
  const unmet = steps.map(({ after, afterWriteOf }) => after.length + (afterWriteOf?.length ?? 0));
  const followers = new Map(steps.map(({ id }) => [id, { ofSuccess: [] as number[], ofWrite: [] as number[] }]));
  for (const [index, { after, afterWriteOf = [] }] of steps.entries()) {
    for (const id of after) followers.get(id)?.ofSuccess.push(index);
    for (const id of afterWriteOf) followers.get(id)?.ofWrite.push(index);
  }
  const bypass = steps.findIndex((step) => step.action === "checkpoint" && step.orOnceStalled);
  const rollouts = (steps[bypass] as StepOf<"checkpoint"> | undefined)?.orOnceStalled ?? [];
  const [unwritten, unfinished] = [new Set(rollouts), new Set(rollouts)];
  let timer: NodeJS.Timeout | undefined;

  return new Promise<void>((resolve, reject) => {
    let [running, hasFailure] = [0, false];
    const release = (waiting: number[] = []): void => {
      for (const follower of waiting.splice(0)) {
        if ((unmet[follower] = (unmet[follower] ?? 0) - 1) === 0) start(follower);
      }
    };
    const passIfStalled = (): void => {
      if (hasFailure || unfinished.size === 0) return;
      stall?.onStalled();
      unmet[bypass] = 0;
      start(bypass);
    };
    const start = (index: number): void => {
      const step = steps[index] as Step;
      const { ofSuccess, ofWrite } = followers.get(step.id) ?? {};
      const onWritten = (): void => {
        if (unwritten.delete(step.id) && unwritten.size === 0 && stall)
          timer = setTimeout(passIfStalled, stall.afterMs);
        release(ofWrite);
      };
      running++;
      perform(step, index, onWritten).then((succeeded) => {
        hasFailure ||= !succeeded;
        if (succeeded) {
          unfinished.delete(step.id);
          onWritten();
          release(ofSuccess);
        }
        if (--running === 0) resolve();
      }, reject);
    };
    const roots = unmet.flatMap((count, index) => (count === 0 ? index : []));
    for (const index of roots) start(index);
    if (running === 0) resolve();
  }).finally(() => clearTimeout(timer));
}
