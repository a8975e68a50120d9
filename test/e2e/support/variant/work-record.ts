import { type Context, hasStatus, type KubeObject, kinds, messageOf, pause, stringAt, update } from "pawl/operator";

export const WORK_RECORD = "node-features-work";

/** Work that one process did with nobody else's in between. */
export interface Stint {
  pod: string;
  /** Tells a restarted container from its predecessor. */
  startedAt: number;
  version: string;
  /** When its first and its last piece of work began, by the pod's clock. */
  from: number;
  until: number;
}

export type Worker = Pick<Stint, "pod" | "startedAt" | "version">;

const WORK_EVERY_MS = 250;

export function stintsIn(record: KubeObject | undefined): Stint[] {
  return JSON.parse(stringAt(record, "data", "stints") ?? "[]");
}

const isSame = (a: Worker, b: Worker) => a.pod === b.pod && a.startedAt === b.startedAt;

/** The pods that worked again after another had. The server orders the writes, so this depends on no clock. */
export function overlapsIn(stints: readonly Stint[]): string[] {
  const returns = stints.filter((stint, index) => stints.slice(0, index).some((earlier) => isSame(earlier, stint)));
  return [...new Set(returns.map(({ pod }) => pod))];
}

export function withWork(stints: readonly Stint[], worker: Worker, now: number): Stint[] {
  const last = stints.at(-1);
  if (last && isSame(last, worker)) return [...stints.slice(0, -1), { ...last, until: now }];
  return [...stints, { ...worker, from: now, until: now }];
}

/** Signs the record four times a second, for as long as the process takes itself for the leader. */
export async function recordWork(
  { cluster, namespace, signal, log }: Pick<Context, "cluster" | "namespace" | "signal" | "log">,
  worker: Worker,
  onSigned: () => void,
): Promise<void> {
  const record: KubeObject = { ...kinds.CONFIG_MAP, metadata: { namespace, name: WORK_RECORD } };
  while (!signal.aborted) {
    const now = Date.now();
    const signed = (current: KubeObject) => ({
      ...current,
      data: { stints: JSON.stringify(withWork(stintsIn(current), worker, now)) },
    });
    try {
      if (!(await update(cluster, record, signed))) await cluster.create(signed(record));
      onSigned();
    } catch (error) {
      if (!signal.aborted && !hasStatus(error, 409)) log.error("Could not record work", { error: messageOf(error) });
    }
    await pause(WORK_EVERY_MS, signal).catch(() => {});
  }
}
