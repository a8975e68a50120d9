import { CSV, SECRET } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InterruptedError, messageOf } from "../../../core/primitives/index.js";
import { jsonEqual } from "../../../core/primitives/json.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { linkSignals } from "../../../io/http/abort.js";
import { Limiter } from "../../../io/http/limiter.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { ACCOUNTS, watchReleases } from "../drift.js";
import { recordEvent } from "../events.js";
import { deleteByUid } from "../guarded-apply.js";
import type { ControllerSettings } from "../program.js";
import { FINALIZER, inSameNamespace, namespaceOf, noteOn, RESYNC_MS } from "./api.js";
import { COMPANION_LABEL } from "./bundle-store.js";
import { type CsvChain, csvChainsOf, hasRun, packageOf, releaseNameOf, wasRolledBack } from "./csv-chain.js";
import { cleanUpAfterOlm, removeOperator } from "./csv-removal.js";
import { detachDeployments } from "./deployment-owner.js";
import { desiredSpecOf } from "./desired-spec.js";
import { type Memory, ReleaseReconciler } from "./release-reconciler.js";
import { CONDITIONS, CSVS, GROUPS, listIn, SUBSCRIPTIONS, withBareMetadata } from "./views.js";

/** Rollouts mostly wait for pods. Each holds its bundle in memory. */
const AT_ONCE = 16;

interface Held extends Memory {
  /** A release's CSVs are reconciled one at a time. */
  turns: Limiter;
}

/** What users have asked for, as far as the watches show it. */
function requestOf({ id, packageName }: CsvChain, { informer }: Context): unknown {
  const [csvs = [], subscriptions = []] = [CSVS, SUBSCRIPTIONS].map((selection) =>
    informer(selection)
      .known()
      .filter(({ metadata }) => metadata.namespace === id.namespace && !metadata.deletionTimestamp),
  );
  const {
    csvs: [newest],
    subscription,
  } = csvChainsOf(id.namespace, csvs, subscriptions)(packageName);
  return [newest?.metadata.uid, newest?.metadata.generation, subscription && desiredSpecOf(subscription)];
}

class CsvReconciler {
  readonly #settings: ControllerSettings;
  readonly #releases = new Map<string, Held>();

  constructor(settings: ControllerSettings) {
    this.#settings = settings;
  }

  noteEdit(id: ReleaseId): void {
    const held = this.#releases.get(cacheKey(id));
    if (held) held.verified = undefined;
  }

  reconcile(csv: KubeObject, context: Context): Promise<Again | undefined> {
    return this.#inTurn(csv, context, async (csvChain, memory) => {
      // A rollout that waits for the wrong thing must not keep its correction waiting too.
      const outdated = new AbortController();
      const request = requestOf(csvChain, context);
      const stops = [CSVS, SUBSCRIPTIONS].map((selection) =>
        context.informer(selection).onChange(({ before, after }) => {
          const isNear = (before ?? after)?.metadata.namespace === csvChain.id.namespace;
          if (isNear && !jsonEqual(request, requestOf(csvChain, context))) outdated.abort(new InterruptedError());
        }),
      );
      const { signal, unlink } = linkSignals(context.signal, outdated.signal);
      try {
        return await new ReleaseReconciler({ csvChain, memory, settings: this.#settings, context, signal }).keep();
      } catch (error) {
        if (outdated.signal.aborted) return { againInMs: 0 };
        throw error;
      } finally {
        for (const stop of [...stops, unlink]) stop();
      }
    });
  }

  /** While another CSV of the package is left, the release is that one's. */
  cleanUp(csv: KubeObject, context: Context): Promise<void> {
    return this.#inTurn(csv, context, async (csvChain, memory) => {
      const kin = await this.#kinOf(csv, csvChain, context);
      if (kin.every(wasRolledBack) && (kin.length === 0 || hasRun(csv))) {
        for (const other of kin) await deleteByUid(context.cluster, other);
        memory.verified = undefined;
        memory.backoffs.clear();
        await removeOperator(csv, csvChain.id, this.#settings, context);
      }
      await detachDeployments(context.cluster, csv);
      await cleanUpAfterOlm(csv, context);
    });
  }

  /** The package's other CSVs. An uninstall must not rest on a watch that may be behind. */
  async #kinOf(csv: KubeObject, { packageName, csvs }: CsvChain, { cluster }: Context): Promise<KubeObject[]> {
    const known = new Set(csvs.map(({ metadata }) => metadata.uid));
    const options = { metadataOnly: true, labelSelector: CSVS.labelSelector };
    const kin: KubeObject[] = [];
    for await (const other of cluster.list({ ...CSV, namespace: namespaceOf(csv) }, options)) {
      const isKin = known.has(other.metadata.uid) || noteOn(other, "package") === packageName;
      if (isKin && !other.metadata.deletionTimestamp) kin.push(other);
    }
    return kin;
  }

  async #inTurn<T>(
    csv: KubeObject,
    context: Context,
    work: (csvChain: CsvChain, memory: Memory) => Promise<T>,
  ): Promise<T> {
    const namespace = namespaceOf(csv);
    const look = (): Promise<[KubeObject[], KubeObject[]]> =>
      Promise.all([listIn(context, CSVS, namespace), listIn(context, SUBSCRIPTIONS, namespace)]);
    const packageName = packageOf(csv, ...(await look()));
    const key = cacheKey({ namespace, name: releaseNameOf(packageName) });
    const held = this.#releases.get(key) ?? { turns: new Limiter(1), backoffs: new Map() };
    this.#releases.set(key, held);
    return held.turns.run(context.signal, async () =>
      work(csvChainsOf(namespace, ...(await look()))(packageName), held),
    );
  }
}

function isOfRelease(csv: KubeObject, { name, namespace }: ReleaseId): boolean {
  return csv.metadata.namespace === namespace && releaseNameOf(noteOn(csv, "package") ?? "") === name;
}

export function csvController(settings: ControllerSettings): Task {
  const reconciler = new CsvReconciler(settings);
  const isKin = (other: KubeObject, csv: KubeObject): boolean =>
    inSameNamespace(other, csv) && noteOn(other, "package") === noteOn(csv, "package");
  return controller({
    resource: CSVS,
    owns: [{ ...SECRET, labelSelector: COMPANION_LABEL, metadataOnly: true, slim: withBareMetadata }],
    watches: [
      { selection: GROUPS, affects: inSameNamespace },
      {
        selection: CONDITIONS,
        affects: (condition, csv) => inSameNamespace(condition, csv) && condition.metadata.name === csv.metadata.name,
      },
    ],
    onStart(wake, context) {
      watchReleases(context, (id, isEdited) => {
        if (isEdited) reconciler.noteEdit(id);
        wake((csv) => isOfRelease(csv, id));
      });
      // Operators share an account that is there already, so its going concerns its whole namespace.
      context.informer(ACCOUNTS).onChange(({ before, after }) => {
        if (!before || after) return;
        wake((csv) => {
          if (inSameNamespace(csv, before))
            reconciler.noteEdit({ namespace: namespaceOf(csv), name: releaseNameOf(noteOn(csv, "package") ?? "") });
          return inSameNamespace(csv, before);
        });
      });
      context.informer(SUBSCRIPTIONS).onChange(({ before, after }) => {
        if (after && !(before && jsonEqual(desiredSpecOf(before), desiredSpecOf(after))))
          wake((csv) => inSameNamespace(csv, after));
      });
      context.informer(CSVS).onChange(({ before, after }) => {
        if (before && !after) wake((csv) => isKin(before, csv));
      });
    },
    concurrency: AT_ONCE,
    resyncMs: RESYNC_MS,
    rateLimit: { firstMs: 1000 },
    reconcile: (csv, context) => reconciler.reconcile(csv, context),
    finalizer: { name: FINALIZER, cleanUp: (csv, context) => reconciler.cleanUp(csv, context) },
    onFailure: (csv, error, context) =>
      recordEvent(context, csv, { type: "Warning", reason: "ReconcileFailed", message: messageOf(error) }),
  });
}
