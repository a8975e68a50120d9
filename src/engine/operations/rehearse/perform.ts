import { replicasOf } from "../../../core/checks/workloads.js";
import { ApiCatalog } from "../../../core/k8s/api-catalog.js";
import { NAMESPACE } from "../../../core/k8s/kinds.js";
import type { KubeObject, ObjectKey } from "../../../core/k8s/object.js";
import { fullNameOf, groupKindOf, groupOf, keyOf, nameOf, refOf } from "../../../core/k8s/object.js";
import type { Scrubber } from "../../../core/k8s/secrets.js";
import { withoutCredentialsOf } from "../../../core/k8s/secrets.js";
import { groupBy, InputError, listed, messageOf, PawlError } from "../../../core/primitives/index.js";
import type { Activity } from "../../../core/rehearsal/activity.js";
import type { Difference, Snapshot } from "../../../core/rehearsal/changes.js";
import { departuresFrom, differencesIn, holdsData } from "../../../core/rehearsal/changes.js";
import { hasNewValue } from "../../../core/rehearsal/data.js";
import type { PodFailure } from "../../../core/rehearsal/failures.js";
import { relapsesBetween } from "../../../core/rehearsal/failures.js";
import type { Scene, Trial } from "../../../core/rehearsal/findings.js";
import { controlFailure } from "../../../core/rehearsal/findings.js";
import type { Target } from "../../../core/rehearsal/requests.js";
import { logScrubber } from "../../../core/rehearsal/scrub.js";
import { crdsReadBy } from "../../../core/rehearsal/selection.js";
import type { RehearsedPod } from "../../../core/rehearsal/timeline.js";
import { hasOwnRoles, roleChangeOf } from "../../../core/rehearsal/workloads.js";
import type { Wait } from "../../../core/release/events.js";
import { placeRelease } from "../../../core/release/placement.js";
import type { Manifest, Release, ReleaseId } from "../../../core/release/release.js";
import type { Source } from "../../../inputs/sources/source.js";
import { pause } from "../../../io/http/abort.js";
import { ApiError, hasStatus, UnknownKindError } from "../../../io/kube/api-error.js";
import type { Reader } from "../../../io/kube/reading.js";
import type { ApplyOptions } from "../apply.js";
import { apply } from "../apply.js";
import type { Copy } from "./read-copy.js";
import { Stage } from "./stage.js";
import type { Observed, TrialOptions } from "./trial.js";
import { watchTrial } from "./trial.js";

const DEFAULT_LIMIT_MS = 120_000;
/** A client that keeps to its default rate makes 20 requests a second. */
const LIMIT_PER_RESOURCE_MS = 500;

export interface Performance {
  id: ReleaseId;
  copy: Copy;
  /** The objects that the copy began with. */
  seeded: readonly KubeObject[];
  release: Release;
  source: Source;
  /** Offline, the old version is installed first, and then the objects that were written by hand. */
  previous?: { source: Source; samples: readonly Manifest[] };
  choices: ApplyOptions;
}

/** A webhook's Service gets its endpoints a moment after the pod is ready. */
async function createSample({ cluster, signal }: Reader, { object, origin }: Manifest): Promise<void> {
  const { namespace } = object.metadata;
  for (let attempt = 1; ; attempt++) {
    try {
      await cluster.apply(object, { signal, force: true });
      return;
    } catch (error) {
      if (hasStatus(error, 404) && namespace && attempt === 1)
        await cluster.apply({ ...NAMESPACE, metadata: { name: namespace } }, { signal });
      else if (hasStatus(error, 500) && attempt < 10 && !/typed patch/.test(messageOf(error))) await pause(500, signal);
      else if (error instanceof ApiError || error instanceof UnknownKindError)
        throw new InputError(
          `the old version does not take ${fullNameOf(object)}: ${withoutCredentialsOf(object, error.message)}`,
          origin,
        );
      else throw error;
    }
  }
}

function targetOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject, apis: ApiCatalog): Target {
  return {
    group: groupOf(apiVersion),
    resource: apis.findAnyVersion({ apiVersion, kind })?.plural ?? "",
    namespace,
    name,
  };
}

/** Runs the old version and then the new one in a copy, and gives all that was seen. */
export class Performer {
  readonly #stage: Stage;
  readonly #performance: Performance;
  readonly #deadlocks = new Map<ObjectKey, Trial["deadlocks"][number]>();
  #vetoes: Wait[] = [];
  /** The data among the objects of the version at hand, as they were rendered in the copy. */
  #applied: KubeObject[] = [];
  /** The copy after the control's first start, if it had a second. */
  #afterFirstStart: Snapshot | undefined;

  constructor(stage: Stage, performance: Performance) {
    this.#stage = stage;
    this.#performance = performance;
  }

  async run(): Promise<Scene> {
    const { copy, seeded, release, source, choices } = this.#performance;
    const { old, next, running } = copy.cast;
    const originals = new Map(seeded.map((object) => [keyOf(object), object]));
    choices.onNotice?.(
      old.length > 0
        ? `Running the old version, as a control: ${listed(old.map(nameOf))}.`
        : "No earlier version runs, so there is no control.",
    );
    const observed = await this.#watch(old, {
      work: (signal) => this.#installPrevious(signal),
      startsAgain: (activity) => this.#needsSecondStart(activity, originals),
    });
    const { apis, ...compared } = await this.#compare(observed, originals);
    const control = { ...compared, rewrites: this.#rewritesIn(compared.snapshot) };
    this.#applied = [];
    const scene = { control, release, running, originals, apis, scrub: this.#scrubber() };
    const oldPods = new Set(this.#stage.pods);
    const podsNow = (): RehearsedPod[] =>
      this.#stage.pods.map((pod) => ({
        name: pod.name,
        isNew: !oldPods.has(pod),
        runs: pod.runs.map((run) => ({ ...run })),
      }));
    if (controlFailure(control, scene.scrub)) return { ...scene, pods: podsNow() };

    choices.onNotice?.(`Upgrading the copy to ${release.version}, and watching the new version.`);
    const seen = await this.#watch(next, { work: (signal) => this.#apply(source, signal), control });
    const { apis: newApis, ...upgrade } = await this.#compare(seen, control.snapshot);
    return { ...scene, upgrade, pods: podsNow(), apis: newApis, scrub: this.#scrubber() };
  }

  async #needsSecondStart(activity: Activity, originals: Snapshot): Promise<boolean> {
    if (!activity.writesSince(0).some(({ request }) => request.target.resource === "secrets")) return false;
    const { snapshot, apis } = await this.#stage.takeSnapshot(originals);
    if (
      ![...snapshot.values()].some((each) => hasNewValue(each, originals) && activity.hasWritten(targetOf(each, apis)))
    )
      return false;
    this.#afterFirstStart = snapshot;
    this.#performance.choices.onNotice?.(
      "Starting the old version again, to see which Secrets it makes anew each time.",
    );
    return true;
  }

  #rewritesIn(after: Snapshot): Difference[] {
    const scrub = this.#scrubber();
    const before = new Map([...(this.#afterFirstStart ?? [])].filter(([, object]) => holdsData(object)));
    const inManifests = [...groupBy(this.#applied, keyOf)].flatMap(([key, manifests]): Difference | [] => {
      const live = after.get(key);
      if (!live) return [];
      const [fields = []] = manifests
        .map((each) => departuresFrom(each, live, scrub))
        .sort((a, b) => a.length - b.length);
      return { object: refOf(live), effect: "updated", fields };
    });
    return [...inManifests, ...differencesIn({ before, after, wasWritten: () => true, release: new Set(), scrub })];
  }

  #scrubber(): Scrubber {
    const { seeded, release } = this.#performance;
    return logScrubber([...seeded, ...release.manifests.map(({ object }) => object), ...this.#stage.secrets]);
  }

  #watch(
    workloads: readonly KubeObject[],
    steps: Pick<TrialOptions, "work" | "control" | "startsAgain">,
  ): Promise<Observed> {
    const [{ copy, release, choices }, { control }] = [this.#performance, steps];
    const objects = [...copy.objects, ...(control ? release.manifests.map(({ object }) => object) : copy.installation)];
    return watchTrial(this.#stage, {
      workloads,
      makesRequests: workloads.some((workload) => replicasOf(workload) > 0 && hasOwnRoles(workload, objects)),
      crds: crdsReadBy(workloads, control ? release.manifests.map(({ object }) => object) : copy.installation, objects),
      roleChange: roleChangeOf(copy.installation, release),
      limitMs: choices.timeoutMs || DEFAULT_LIMIT_MS + copy.resourceCount * LIMIT_PER_RESOURCE_MS,
      release: [...copy.installation, ...release.manifests.map(({ object }) => object)],
      ...steps,
      onNotice: (text) => choices.onNotice?.(this.#scrubber()(text)),
    });
  }

  async #installPrevious(signal: AbortSignal): Promise<string | undefined> {
    const { previous } = this.#performance;
    const failure = previous && (await this.#apply(previous.source, signal));
    if (previous && failure === undefined)
      await Promise.all(
        previous.samples.map((sample) => createSample({ cluster: this.#stage.cluster, signal }, sample)),
      );
    return failure;
  }

  /** The reason, if it does not succeed. */
  async #apply(source: Source, outer: AbortSignal): Promise<string | undefined> {
    const { id, choices } = this.#performance;
    const stuck = new AbortController();
    const onWaitCycle: ApplyOptions["onWaitCycle"] = (workload, cycle) => {
      this.#deadlocks.set(keyOf(workload), { workload, cycle, isResolved: false });
      if (choices.handover === false) stuck.abort(new PawlError(cycle.cause));
    };
    // A chart may generate values, so what was checked is not quite what is applied.
    const render: Source["render"] = async (context) => {
      const rendered = await source.render(context);
      const { manifests } = placeRelease(rendered, id.namespace, await this.#stage.cluster.discover({ signal: outer }));
      this.#applied.push(...manifests.map(({ object }) => object).filter(holdsData));
      return rendered;
    };
    try {
      const signal = AbortSignal.any([outer, stuck.signal]);
      const {
        outcome,
        message,
        failures = [],
      } = await apply(
        this.#stage.cluster,
        id,
        { ...source, render },
        {
          ...choices,
          signal,
          timeoutMs: 0,
          settleMs: 0,
          onWaitCycle,
          onNotice: undefined,
        },
      );
      this.#vetoes = failures.filter(({ reason }) => /admission webhook .* denied the request/.test(reason));
      if (outcome !== "succeeded") return message;
      for (const deadlock of this.#deadlocks.values()) deadlock.isResolved = true;
      return undefined;
    } catch (error) {
      if (outer.aborted || !(error instanceof PawlError)) throw error;
      return error.message;
    }
  }

  async #compare(observed: Observed, earlier: Snapshot): Promise<Trial & { apis: ApiCatalog }> {
    const { copy, release } = this.#performance;
    const { snapshot, apis, unread } = await this.#stage.takeSnapshot(earlier);
    const before = new Map([...earlier].filter(([, object]) => !unread.includes(groupKindOf(object))));
    const wasWritten = (object: KubeObject): boolean => observed.activity.hasWritten(targetOf(object, apis));
    const wasGenerated = (object: KubeObject): boolean => observed.activity.hasGeneratedBeside(targetOf(object, apis));
    const own = new Set([...copy.installation, ...release.manifests.map(({ object }) => object)].map(keyOf));
    const deadlocks = [...this.#deadlocks.values()];
    const isDeadlocked = ({ workload }: PodFailure): boolean =>
      this.#deadlocks.has(keyOf(workload)) && this.#performance.choices.handover === false;
    const isUnread = unread.length > 0 && observed.failures.length === 0;
    return {
      ...observed,
      apis,
      snapshot,
      deadlocks,
      vetoes: this.#vetoes,
      failures: observed.failures.filter((failure) => !isDeadlocked(failure)),
      obstacle: observed.obstacle ?? (isUnread ? `${listed(unread)} cannot be listed` : undefined),
      differences: differencesIn({
        before,
        after: snapshot,
        wasWritten,
        wasGenerated,
        release: own,
        applied: this.#applied,
        scrub: this.#scrubber(),
      }),
      rewrites: [],
      relapses: relapsesBetween(before, snapshot, wasWritten),
    };
  }
}
