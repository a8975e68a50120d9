import { mayBelongTo } from "../../core/health/pod.js";
import { isKind, POD, SECRET } from "../../core/k8s/kinds.js";
import { type KubeObject, nameOf } from "../../core/k8s/object.js";
import { secretScrubber } from "../../core/k8s/secrets.js";
import { containersOf, podSpecOf } from "../../core/k8s/workload.js";
import { shortened } from "../../core/primitives/index.js";
import { numberAt, objectsAt, stringAt } from "../../core/primitives/json.js";
import { readPodLog } from "../../io/kube/pod-log.js";
import { readLive, unlessForbidden } from "../../io/kube/reading.js";
import { podsOf } from "./examination.js";
import type { Run } from "./run.js";

const LINES_READ = 200;
/** What is kept goes into the ledger's head, which is one Secret. */
const LINES_KEPT = 40;
const MAX_LINE_LENGTH = 300;

function secretsUsedBy(workload: KubeObject): string[] {
  const fromEnvironment = containersOf(workload).flatMap((container) => [
    ...objectsAt(container, "env").map((variable) => stringAt(variable, "valueFrom", "secretKeyRef", "name")),
    ...objectsAt(container, "envFrom").map((source) => stringAt(source, "secretRef", "name")),
  ]);
  const fromVolumes = objectsAt(podSpecOf(workload), "volumes").flatMap((volume) => [
    stringAt(volume, "secret", "secretName"),
    ...objectsAt(volume, "projected", "sources").map((source) => stringAt(source, "secret", "name")),
  ]);
  return [...new Set([...fromEnvironment, ...fromVolumes])].filter((name) => name !== undefined);
}

/** The lines of `now` that follow those of `before`, where both are windows on one growing log. */
export function linesSince(before: readonly string[], now: readonly string[]): string[] {
  for (let dropped = 0; dropped < before.length; dropped++) {
    const overlap = before.slice(dropped);
    if (overlap.every((line, index) => line === now[index])) return now.slice(overlap.length);
  }
  return [...now];
}

/** Shows a Job's log while it runs, and keeps its end, since a failed Job's pods may be deleted. */
export class JobLog {
  readonly #run: Run;
  readonly #windows = new Map<string, string[]>();
  #kept: string[] = [];
  #scrub: ((text: string) => string) | undefined;

  constructor(run: Run) {
    this.#run = run;
  }

  /** Undefined if nothing could be read. */
  get tail(): string | undefined {
    return this.#kept.length > 0 ? this.#kept.join("\n") : undefined;
  }

  async catchUp(job: KubeObject): Promise<void> {
    if (await this.#run.isSandbox()) return;
    const pods = isKind(job, POD) ? [job] : (await podsOf(this.#run, job)).filter((pod) => mayBelongTo(job, pod));
    const createdAt = (pod: KubeObject): string => pod.metadata.creationTimestamp ?? "";
    const newest = pods.sort((a, b) => createdAt(a).localeCompare(createdAt(b))).at(-1);
    if (!newest) return;
    for (const status of [
      ...objectsAt(newest, "status", "initContainerStatuses"),
      ...objectsAt(newest, "status", "containerStatuses"),
    ]) {
      const container = stringAt(status, "name") ?? "";
      const log = await readPodLog(this.#run.cluster, newest, {
        container,
        tailLines: LINES_READ,
        signal: this.#run.signal,
      });
      if ("text" in log)
        await this.#take(job, `${newest.metadata.uid}/${container}/${numberAt(status, "restartCount")}`, log.text);
    }
  }

  async #take(job: KubeObject, stream: string, text: string): Promise<void> {
    if (text.trim() === "") return;
    const scrub = (this.#scrub ??= await this.#scrubberFor(job));
    const window = scrub(text)
      .trimEnd()
      .split("\n")
      .map((line) => shortened(line, MAX_LINE_LENGTH));
    const fresh = linesSince(this.#windows.get(stream) ?? [], window);
    this.#windows.set(stream, window);
    this.#kept = [...this.#kept, ...fresh].slice(-LINES_KEPT);
    if (fresh.length > 0) this.#run.settings.onNotice?.(fresh.map((line) => `${nameOf(job)} | ${line}`).join("\n"));
  }

  /** A migration is apt to print its database's address, password and all, from a Secret that the release did not ship. */
  async #scrubberFor(job: KubeObject): Promise<(text: string) => string> {
    const { namespace } = job.metadata;
    const used = await Promise.all(
      secretsUsedBy(job).map((name) => readLive(this.#run, { ...SECRET, namespace, name }).catch(unlessForbidden)),
    );
    return secretScrubber([
      ...this.#run.plan.objects.map(({ object }) => object),
      ...used.filter((secret) => secret !== undefined),
    ]);
  }
}
