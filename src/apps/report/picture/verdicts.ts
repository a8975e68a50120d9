import { counted, groupBy } from "../../../core/primitives/index.js";
import type { ChartEdge, EdgeResult, UpgradeGraph } from "../../../core/release/reports/catalog-report.js";

export type Tone = "good" | "warn" | "bad" | "busy" | "unknown";

/** A tone never stands without its sign. */
export const SIGNS: Record<Tone, string> = { good: "✓", warn: "!", bad: "✕", busy: "»", unknown: "?" };

/** The gravest first. */
export const VERDICTS: Record<EdgeResult["verdict"], { tone: Tone; word: string }> = {
  block: { tone: "bad", word: "blocked" },
  warn: { tone: "warn", word: "with warnings" },
  unchecked: { tone: "unknown", word: "not checked" },
  pass: { tone: "good", word: "passed" },
};

export function resultOf({ results }: UpgradeGraph, edge: ChartEdge): EdgeResult {
  return results[edge.result] as EdgeResult;
}

export function versionAt({ nodes }: UpgradeGraph, index: number): string {
  return nodes[index]?.version ?? nodes[index]?.name ?? "";
}

export function edgeName(chart: UpgradeGraph, { from, to }: ChartEdge): string {
  return `${versionAt(chart, from)} → ${versionAt(chart, to)}`;
}

/** How many of these edges have each verdict, the gravest first. */
export function countsOf(verdicts: readonly EdgeResult["verdict"][]): { tone: Tone; word: string; count: number }[] {
  const groups = groupBy<string, string>(verdicts, (verdict) => verdict);
  return Object.entries(VERDICTS)
    .map(([verdict, look]) => ({ ...look, count: groups.get(verdict)?.length ?? 0 }))
    .filter(({ count }) => count > 0);
}

/** As an audit counts: once for an upgrade that channels share, and not at all for one from a version that is gone. */
export function verdictsIn(charts: readonly UpgradeGraph[]): EdgeResult["verdict"][] {
  const verdicts = new Map<string, EdgeResult["verdict"]>();
  for (const chart of charts) {
    for (const edge of chart.edges) {
      const [from, to] = [chart.nodes[edge.from], chart.nodes[edge.to]];
      if (from?.version === undefined || to?.version === undefined) continue;
      verdicts.set(`${chart.package} ${from.name} ${to.name}`, resultOf(chart, edge).verdict);
    }
  }
  return [...verdicts.values()];
}

/** `5 upgrades: 1 blocked, 4 passed` */
export function graphTally(charts: readonly UpgradeGraph[]): string {
  const verdicts = verdictsIn(charts);
  const parts = countsOf(verdicts).map(({ count, word }) => `${count} ${word}`);
  return parts.length === 0 ? "No upgrades" : `${counted(verdicts.length, "upgrade")}: ${parts.join(", ")}`;
}
