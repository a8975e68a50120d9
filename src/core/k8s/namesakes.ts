import type { KubeObject } from "./object.js";

const CHART_LABEL = /^(.+?)-v?\d+\.\d+/;

export function chartOf({ metadata: { labels = {} } }: KubeObject): string | undefined {
  return CHART_LABEL.exec(labels["helm.sh/chart"] ?? labels.chart ?? "")?.[1];
}

/** Whether two objects have one name or come from one chart, whose names depend on its release's name. */
export function isNamesake(a: KubeObject, b: KubeObject): boolean {
  const chart = chartOf(a);
  return a.metadata.name === b.metadata.name || (chart !== undefined && chart === chartOf(b));
}
