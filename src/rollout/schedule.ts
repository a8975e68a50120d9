import type { Step } from "../model/step.js";

/**
 * Runs each step as soon as all those before it have succeeded, and resolves when nothing more can run. `perform`
 * tells whether a step succeeded, and never rejects. A failure holds back only the steps that follow it.
 */
export function schedule(
  steps: readonly Step[],
  perform: (step: Step, index: number) => Promise<boolean>,
): Promise<void> {
  const unmet = steps.map(({ after }) => after.length);
  const followers = new Map<string, number[]>(steps.map(({ id }) => [id, []]));
  for (const [index, { after }] of steps.entries()) for (const id of after) followers.get(id)?.push(index);

  return new Promise((resolve, reject) => {
    let running = 0;
    const start = (index: number): void => {
      const step = steps[index] as Step;
      running++;
      perform(step, index).then((succeeded) => {
        for (const follower of succeeded ? (followers.get(step.id) ?? []) : []) {
          if ((unmet[follower] = (unmet[follower] ?? 0) - 1) === 0) start(follower);
        }
        if (--running === 0) resolve();
      }, reject);
    };
    for (const [index, { after }] of steps.entries()) if (after.length === 0) start(index);
    if (running === 0) resolve();
  });
}
