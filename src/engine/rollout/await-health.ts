import type { Health } from "../../core/health/health.js";
import { crdShape, resourcesServedBy } from "../../core/k8s/crd.js";
import { runsOnce } from "../../core/k8s/jobs.js";
import { CRD, DEPLOYMENT, isKind, STATEFUL_SET } from "../../core/k8s/kinds.js";
import { groupOf, type KubeObject, keyOf, refOf, versionOf } from "../../core/k8s/object.js";
import { objectAt } from "../../core/primitives/json.js";
import type { PlannedObject } from "../../core/release/step.js";
import { readLive, unlessForbidden } from "../../io/kube/reading.js";
import { examine, needsRealProcess } from "./examination.js";
import { Handover } from "./handover/handover.js";
import { JobLog } from "./job-log.js";
import { type Run, StepFailure } from "./run.js";
import { StuckPods } from "./stuck-pods.js";
import { Pending } from "./waits.js";

/** Most waits are over by then, and need no explaining. */
const SEEK_CAUSE_AFTER_MS = 900;
/** How long a resource whose CRD promises conditions may stay silent, before its health is taken for unknown. */
const FIRST_REPORT_MS = { real: 30_000, sandbox: 3000 };

async function promisesConditions(run: Run, resource: KubeObject): Promise<boolean> {
  const plural = (await run.cluster.discover({ signal: run.signal })).findAnyVersion(resource)?.plural;
  const ref = { ...CRD, name: `${plural}.${groupOf(resource.apiVersion)}` };
  const crd =
    run.plan.objects.find(({ object }) => isKind(object, CRD) && object.metadata.name === ref.name)?.object ??
    (await readLive(run, ref).catch(unlessForbidden));
  const version = crd && crdShape(crd).versions.find(({ name }) => name === versionOf(resource.apiVersion));
  return objectAt(version?.schema, "properties", "status", "properties", "conditions") !== undefined;
}

async function thresholdFor(run: Run, resource: KubeObject): Promise<number> {
  if (!(await promisesConditions(run, resource))) return 0;
  return (await run.isSandbox()) ? FIRST_REPORT_MS.sandbox : FIRST_REPORT_MS.real;
}

/** Established comes a moment before discovery has the CRD's versions, and clients go by discovery. */
export async function isDiscoverable(run: Run, crd: KubeObject): Promise<boolean> {
  const shape = crdShape(crd);
  const expected = resourcesServedBy(shape);
  const agrees = async (refresh: boolean): Promise<boolean> => {
    const apis = await run.cluster.discover({ refresh, signal: run.signal });
    const found = apis.versionsOf({ apiVersion: `${shape.group}/any`, kind: shape.kind });
    return found.length === expected.length && expected.every((resource) => apis.find(resource));
  };
  if (await agrees(false)) return true;
  await run.definitions.awaitOthers(keyOf(crd), run.signal);
  return agrees(true);
}

class HealthWait {
  readonly #run: Run;
  readonly #baseline: KubeObject;
  readonly #log: JobLog | undefined;
  /** What ends a stall that Kubernetes would not. */
  readonly #attendant: Handover | StuckPods | undefined;
  #thresholdMs: number | undefined;

  constructor(run: Run, baseline: KubeObject, isFresh: boolean, handover: Handover | undefined) {
    this.#log = runsOnce(baseline) ? new JobLog(run) : undefined;
    this.#attendant = isKind(baseline, STATEFUL_SET) ? new StuckPods(run) : handover;
    this.#run = run;
    this.#baseline = baseline;
    this.#thresholdMs = isFresh ? undefined : 0;
  }

  /** A string says why the object's health is unknown. */
  async evaluate(live: KubeObject, waitedMs: number): Promise<Pending | string | undefined> {
    const run = this.#run;
    if (needsRealProcess(live) && (await run.isSandbox())) return "the sandbox runs no process that could serve it";
    const seeksCause = waitedMs >= run.waits.spread(SEEK_CAUSE_AFTER_MS);
    const { health, hingesOnPods } = await examine(run, live, { seeksCause, baseline: this.#baseline });
    if (waitedMs > 0 || health.state === "failed") await this.#log?.catchUp(live);
    if (health.state === "failed") {
      const reason = runsOnce(live) ? `${health.reason} (--rerun-failed runs it again)` : health.reason;
      throw new StepFailure(reason, refOf(live), this.#log?.tail);
    }
    if (health.state === "waiting") {
      const reason = await this.#attendant?.attend(live, waitedMs);
      return new Pending(reason ?? health.reason, hingesOnPods || reason ? {} : { untilChangeOf: live });
    }
    return this.#checkAtRest(live, health, waitedMs);
  }

  async #checkAtRest(
    live: KubeObject,
    health: Health & { state: "healthy" | "unknown" },
    waitedMs: number,
  ): Promise<Pending | string | undefined> {
    const run = this.#run;
    if (health.state === "healthy") {
      const isUsable = !isKind(live, CRD) || (await isDiscoverable(run, live));
      return isUsable ? undefined : new Pending("not yet discoverable", { orChangeOf: live });
    }
    if (!health.mayReport) return health.reason;
    this.#thresholdMs ??= await thresholdFor(run, live);
    return waitedMs < this.#thresholdMs ? new Pending(health.reason, { untilChangeOf: live }) : health.reason;
  }
}

/**
 * Waits until the object, of which `latest` is the last reading, is healthy or its health cannot be known. `isFresh`
 * says that it was just written, so that its controller may not have spoken yet. Tells whether there was a wait.
 */
export async function awaitHealth(
  run: Run,
  planned: PlannedObject,
  latest: KubeObject,
  isFresh: boolean,
): Promise<boolean> {
  const ref = refOf(planned.object);
  const handover = isKind(latest, DEPLOYMENT) ? new Handover(run, planned) : undefined;
  const wait = new HealthWait(run, latest, isFresh, handover);
  const waited = run.waits.until(ref, async (waitedMs, received) => {
    const live = waitedMs === 0 ? latest : received && received !== "gone" ? received : await readLive(run, ref);
    if (!live) throw new StepFailure("someone deleted it during the rollout", ref);
    const verdict = await wait.evaluate(live, waitedMs);
    if (verdict instanceof Pending) return verdict;
    run.noteHealth(ref, verdict);
    run.cache.healthy(planned, live, verdict);
    return waitedMs > 0;
  });
  return handover ? handover.conclude(waited) : waited;
}
