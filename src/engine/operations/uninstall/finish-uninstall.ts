import { keyOf } from "../../../core/k8s/object.js";
import { messageOf, PawlError, TimeoutError } from "../../../core/primitives/index.js";
import type { Progress, Wait } from "../../../core/release/events.js";
import { progressOf } from "../../ledger/journal.js";
import type { Ledger } from "../../ledger/ledger.js";
import { awaitAbsence } from "../../rollout/deleting.js";
import { eraseLedger } from "../../rollout/erase.js";
import { Run, type RunSetup } from "../../rollout/run.js";
import type { Outcome } from "../execute.js";
import { failureMessage, successMessage } from "../messages.js";

/** The end of an uninstall's last step, which no journal can record, since it removes the journal. */
export async function finishUninstall(
  setup: Omit<RunSetup, "onWaitsChanged">,
  ledger: Ledger,
  kept: readonly Wait[],
  show: (progress: Progress) => void,
): Promise<Outcome> {
  const progress = progressOf(setup.revision);
  let shown = "[]";
  const run: Run = new Run({
    ...setup,
    onWaitsChanged: () => {
      const waitingOn = run.waits.list();
      if (waitingOn.length > 0 && shown !== (shown = JSON.stringify(waitingOn))) show({ ...progress, waitingOn });
    },
  });
  for (const wait of kept) run.kept.set(keyOf(wait.object), wait);
  try {
    const releaseNamespace = await eraseLedger(run, ledger, setup.lock);
    await setup.lock.release({ remove: true });
    if (releaseNamespace) await awaitAbsence(run, releaseNamespace);
  } catch (reason) {
    if (!(reason instanceof PawlError)) throw reason;
    const failures = run.waits.list();
    const finished = { outcome: "failed" as const, message: failureMessage(failures, messageOf(reason)), failures };
    return { finished, error: reason instanceof TimeoutError ? undefined : { reason } };
  } finally {
    run.close();
  }
  show({ ...progress, done: progress.total, percent: 100, waitingOn: [] });
  return {
    finished: {
      outcome: "succeeded",
      message: successMessage(ledger.id.name, setup.revision),
      kept: [...run.kept.values()],
    },
  };
}
