import { EVENT, POD } from "../k8s/kinds.js";
import { fullNameOf, type KubeObject, type Ref, type TypeRef } from "../k8s/object.js";
import { identityOf } from "../k8s/rbac.js";
import { accountOf } from "../k8s/workload.js";
import { groupBy, listed, MINUTE_MS } from "../primitives/index.js";
import { type ClusterReader, type ListQuery, type LogRef, ReadError } from "../release/cluster-reader.js";
import { Commands } from "../release/commands.js";
import type { NotChecked } from "../release/finding.js";
import { Installers, type InstallerTraits } from "../release/ownership/installer.js";
import type { ReleaseId } from "../release/release.js";
import type { DoctorTraits } from "./diagnosis.js";
import { type LogReading, readingOf } from "./logs/reading.js";

export interface DoctorContextOptions {
  /** Every namespace unless given. */
  namespace?: string;
  /** How long something may be under way before it counts as stuck. A minute unless given. */
  patienceMs?: number;
  /** What the front calls that option. `--patience` unless given. */
  patienceName?: string;
  /** By the cluster's clock, in milliseconds. */
  now: number;
  installers: Installers<InstallerTraits & DoctorTraits>;
}

/** Multiples of `--patience` after which a wait counts as stuck. Helm and OLM themselves wait five minutes. */
export const BRIEF = 1;
export const LONG = 5;

/** A refusal names its own object, and would otherwise stand once for each. */
function gistOf(why: string): string {
  if (/ is forbidden: User /.test(why)) return "you may not read them";
  return why.replace(/\bGet "[^"]*": /, "");
}

/** One look at a cluster: the questions that diagnoses ask, and the record of those that got no answer. */
export class DoctorContext {
  readonly cluster: ClusterReader;
  readonly now: number;
  readonly installers: DoctorContextOptions["installers"];
  readonly namespace: string | undefined;
  readonly commands: Commands;
  readonly #patienceMs: number;
  readonly #patienceName: string;
  readonly #gaps: NotChecked[] = [];
  readonly #shared = new Map<unknown, Promise<unknown>>();

  constructor(cluster: ClusterReader, options: DoctorContextOptions) {
    const { namespace, patienceMs = MINUTE_MS, patienceName = "--patience", now, installers } = options;
    this.#patienceName = patienceName;
    this.cluster = cluster;
    this.now = now;
    this.installers = installers;
    this.namespace = namespace;
    this.commands = new Commands(cluster.access);
    this.#patienceMs = patienceMs;
  }

  /** Gaps with one reason are told as one. */
  get notChecked(): NotChecked[] {
    return [...groupBy(this.#gaps, ({ why }) => why)].map(([why, gaps]) => ({
      what: listed([...new Set(gaps.map(({ what }) => what))], 12),
      why,
    }));
  }

  leaveOpen(what: string, why: string): void {
    this.#gaps.push({ what, why: gistOf(why) });
  }

  /** The answer, or undefined with a note of the gap. */
  received<T>(what: string, answer: T | ReadError): T | undefined {
    if (!(answer instanceof ReadError)) return answer;
    this.leaveOpen(what, answer.why);
    return undefined;
  }

  /** Asks once, however many diagnoses want to know. */
  once<T>(key: unknown, ask: () => Promise<T>): Promise<T> {
    if (!this.#shared.has(key)) this.#shared.set(key, ask());
    return this.#shared.get(key) as Promise<T>;
  }

  /** Within the chosen namespace unless the query says otherwise. Undefined if it cannot be known. */
  async list(type: TypeRef, query: ListQuery & { namespace?: string } = {}): Promise<KubeObject[] | undefined> {
    const { namespace, ...rest } = { namespace: this.namespace, keep: () => true, ...query };
    return this.received(`${type.kind} objects`, await this.cluster.list({ ...type, namespace }, rest));
  }

  /** For an object that only adds detail, so that going without it is no gap. */
  async peek(ref: Ref): Promise<KubeObject | undefined> {
    const object = await this.cluster.get(ref);
    return object instanceof ReadError ? undefined : object;
  }

  pods(): Promise<KubeObject[]> {
    return this.once(POD, async () => (await this.list(POD)) ?? []);
  }

  releases(): Promise<ReleaseId[]> {
    return this.once(
      "releases",
      async () => this.received("pawl's releases", await this.cluster.releases(this.namespace)) ?? [],
    );
  }

  warnings(): Promise<KubeObject[]> {
    const query: ListQuery = { fieldSelector: "type=Warning", keep: ({ type }) => type === "Warning" };
    return this.once(EVENT, async () => (await this.list(EVENT, query)) ?? []);
  }

  /** Only what was recognised in the log is kept. */
  log(pod: KubeObject, container: string, previous = false): Promise<LogReading | undefined> {
    const ref: LogRef = { namespace: pod.metadata.namespace ?? "", pod: pod.metadata.name, container, previous };
    return this.once(JSON.stringify(ref), async () => {
      const log = await this.cluster.log(ref);
      // The run before is often gone, with its node's garbage.
      if (log instanceof ReadError && previous) return undefined;
      const text = this.received(`the log of ${fullNameOf(pod)}`, log);
      return text && readingOf(text, identityOf(accountOf(pod)).user);
    });
  }

  /** Milliseconds since a timestamp. One that is missing counts as long ago. */
  since(time: string | undefined): number {
    return Math.max(0, this.now - (Date.parse(time ?? "") || 0));
  }

  hasOutlasted(time: string | undefined, multiples: number, allowanceMs = 0): boolean {
    return this.since(time) >= allowanceMs + multiples * this.#patienceMs;
  }

  /** Like `hasOutlasted`, but a wait that is still young is noted, so that silence is not taken for health. */
  isOverdue(subject: KubeObject | Ref, time: string | undefined, multiples: number, allowanceMs = 0): boolean {
    if (this.hasOutlasted(time, multiples, allowanceMs)) return true;
    const hint = this.#patienceMs > 0 ? `; a shorter ${this.#patienceName} reports it sooner` : "";
    this.leaveOpen(fullNameOf(subject), `still under way, and too early to call stuck${hint}`);
    return false;
  }
}
