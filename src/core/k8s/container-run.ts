/** One start of one container. Times are in milliseconds. */
export interface ContainerRun {
  container: string;
  startedAt: number;
  isReady: boolean;
  /** Why a probe fails, or why it was killed. */
  problem?: string;
  /** The end of its output. */
  log: string;
  /** Of all its output. */
  loggedLength?: number;
  exit?: { status: number; at: number; wasStopped: boolean };
}

/** A pod whose containers really run. */
export interface PodRun {
  namespace: string;
  name: string;
  uid: string;
  /** Every start of every container, in order. */
  runs: readonly ContainerRun[];
  /** Its init containers are through. */
  isInitialized: boolean;
  /** Present once nothing of it runs, or will again. */
  phase?: "Succeeded" | "Failed";
}

/** It ended by itself, or a probe killed it. */
export function hasExited({ exit }: ContainerRun): boolean {
  return exit !== undefined && !exit.wasStopped;
}
