import { type Sample, WORKS, type Work } from "./round.js";

/** The medians of each tool that ran. */
export type Figures = Map<string, Record<Work, Sample>>;

export interface Target {
  what: string;
  /** NaN where a tool that it needs did not run. */
  measured: number;
  most: number;
}

const OF_A_PEER: Record<Work, { peer: string; time: number; requests: number }> = {
  install: { peer: "kubectl", time: 1.3, requests: 1400 },
  "no-op": { peer: "kubectl", time: 0.4, requests: 40 },
  upgrade: { peer: "kubectl", time: 0.6, requests: 220 },
  uninstall: { peer: "helm", time: 1.2, requests: 930 },
};

function figure(figures: Figures | undefined, tool: string, work: Work, name: keyof Sample): number {
  return figures?.get(tool)?.[work][name] ?? NaN;
}

export function targetsOf(usual: Figures | undefined, tenfold: Figures | undefined): Target[] {
  const targets = WORKS.flatMap((work) => {
    const { peer, time, requests } = OF_A_PEER[work];
    const own = (name: keyof Sample): number => figure(usual, "pawl", work, name);
    const large = (name: keyof Sample): number => figure(tenfold, "pawl", work, name);
    return [
      { what: `time, of ${peer}'s`, measured: own("seconds") / figure(usual, peer, work, "seconds"), most: time },
      { what: "requests", measured: own("requests"), most: requests },
      ...(work === "no-op" ? [{ what: "writes", measured: own("writes"), most: 0 }] : []),
      { what: "CPU, of helm's", measured: own("cpuSeconds") / figure(usual, "helm", work, "cpuSeconds"), most: 0.85 },
      { what: "peak MB", measured: own("megabytes"), most: 130 },
      { what: "peak MB at ten times the size", measured: large("megabytes"), most: 300 },
      { what: "growth of CPU", measured: large("cpuSeconds") / own("cpuSeconds"), most: 12 },
      { what: "growth of requests", measured: large("requests") / own("requests"), most: 12 },
    ].map((target) => ({ ...target, what: `${work}: ${target.what}` }));
  });
  return targets.filter(({ measured }) => !Number.isNaN(measured));
}
