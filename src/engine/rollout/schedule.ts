import type { Step } from "../../core/release/step.js";

/**
 * Runs each step as soon as all those before it have succeeded, and resolves when nothing more can run. `perform`
 * tells whether a step succeeded, and never rejects. A failure holds back only the steps that follow it. A step that
 * is `afterWriteOf` another starts once that has called `onWritten`, or has succeeded.
 */
export function schedule(
  steps: readonly Step[],
  perform: (step: Step, index: number, onWritten: () => void) => Promise<boolean>,
): Promise<void> {
  const unmet = steps.map(({ after, afterWriteOf }) => after.length + (afterWriteOf?.length ?? 0));
  const followers = new Map(steps.map(({ id }) => [id, { ofSuccess: [] as number[], ofWrite: [] as number[] }]));
  for (const [index, { after, afterWriteOf = [] }] of steps.entries()) {
    for (const id of after) followers.get(id)?.ofSuccess.push(index);
    for (const id of afterWriteOf) followers.get(id)?.ofWrite.push(index);
  }

  return new Promise((resolve, reject) => {
    let running = 0;
    const release = (waiting: number[] = []): void => {
      for (const follower of waiting.splice(0)) {
        if ((unmet[follower] = (unmet[follower] ?? 0) - 1) === 0) start(follower);
      }
    };
    const start = (index: number): void => {
      const step = steps[index] as Step;
      const { ofSuccess, ofWrite } = followers.get(step.id) ?? {};
      running++;
      perform(step, index, () => release(ofWrite)).then((succeeded) => {
        if (succeeded) for (const waiting of [ofWrite, ofSuccess]) release(waiting);
        if (--running === 0) resolve();
      }, reject);
    };
    const roots = unmet.flatMap((count, index) => (count === 0 ? index : []));
    for (const index of roots) start(index);
    if (running === 0) resolve();
  });
}
