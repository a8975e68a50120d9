import { compareResourceVersions, type ObjectKey, type Ref } from "../../../core/k8s/object.js";
import { describePermission } from "../../../core/k8s/rbac.js";
import type { Probe, StepOf } from "../../../core/release/step.js";
import { accountMay } from "../../../io/kube/access-review.js";
import type { Run } from "../run.js";
import { Pending } from "../waits.js";

/** Up to this many, every probe is asked by itself. */
const FEW_PROBES = 16;

interface Question {
  account: Ref;
  probe: Probe;
}

/** The probes of one run. */
class Confirmations {
  readonly #run: Run;
  readonly #questions: Question[];
  readonly #answers = new Map<Probe, Promise<boolean | undefined>>();
  #witnesses: { writes: number; byKind: Map<string, Question> } | undefined;

  constructor(run: Run) {
    this.#run = run;
    this.#questions = run.plan.steps.flatMap((step) =>
      step.action === "confirm-permissions" ? step.grants.map((probe) => ({ account: step.object, probe })) : [],
    );
  }

  /**
   * Undefined if the caller may not ask. The authorizer learns the changes of each kind in their order, so once the
   * role and the binding that were written last are in force, all earlier ones are.
   */
  async confirm(question: Question): Promise<boolean | undefined> {
    const standIns = this.#questions.length > FEW_PROBES && this.#isWritten(question) ? this.#standIns(question) : [];
    const answers = await Promise.all(standIns.map((standIn) => this.#ask(standIn)));
    return answers.length > 0 && answers.every(Boolean) ? true : this.#ask(question);
  }

  #isWritten({ probe: { through = [] } }: Question): boolean {
    return through.length > 0 && through.every((key) => this.#run.cache.writtenAt.has(key));
  }

  #standIns({ probe: { through = [] } }: Question): Question[] {
    const { writtenAt } = this.#run.cache;
    if (this.#witnesses?.writes !== writtenAt.size)
      this.#witnesses = { writes: writtenAt.size, byKind: this.#latest() };
    const { byKind } = this.#witnesses;
    return through.map((key) => byKind.get(kindIn(key)) as Question);
  }

  #latest(): Map<string, Question> {
    const latest = new Map<string, { question: Question; at: string | undefined }>();
    for (const question of this.#questions.filter((each) => this.#isWritten(each))) {
      for (const key of question.probe.through ?? []) {
        const [at, before] = [this.#run.cache.writtenAt.get(key), latest.get(kindIn(key))];
        if (!before || compareResourceVersions(at, before.at) > 0) latest.set(kindIn(key), { question, at });
      }
    }
    return new Map([...latest].map(([kind, { question }]) => [kind, question]));
  }

  #ask({ account, probe }: Question): Promise<boolean | undefined> {
    const run = this.#run;
    const answer =
      this.#answers.get(probe) ??
      run.waits.until(account, async () => {
        const allowed = await accountMay(run, { namespace: account.namespace ?? "", name: account.name }, probe);
        return allowed === false ? new Pending(`it may not yet ${describePermission(probe.permission)}`) : allowed;
      });
    this.#answers.set(probe, answer);
    return answer;
  }
}

function kindIn(key: ObjectKey): string {
  return key.slice(0, key.indexOf("/"));
}

const byRun = new WeakMap<Run, Confirmations>();

export async function confirmPermissions(run: Run, { object, grants }: StepOf<"confirm-permissions">): Promise<void> {
  const confirmations = byRun.get(run) ?? new Confirmations(run);
  byRun.set(run, confirmations);
  for (const probe of grants) {
    if (!(await confirmations.confirm({ account: object, probe })))
      return run.cannotVerify(object, "you may not ask the server whether its permissions are in force");
  }
}
