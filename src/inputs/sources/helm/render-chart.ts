import { capabilitiesOf } from "../../../core/k8s/api-catalog.js";
import { crdShape, resourcesServedBy } from "../../../core/k8s/crd.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import type { NotChecked } from "../../../core/release/finding.js";
import type { Manifest } from "../../../core/release/release.js";
import type { RenderContext, SourceOptions } from "../source.js";
import type { Chart } from "./chart.js";
import { withApis, withNotesPrinted, withRevision } from "./edits.js";
import { manifestsIn, type ParsedFiles } from "./rendered.js";
import { LookupForbiddenError, type RenderedFile, renderTemplates } from "./template.js";
import type { Values } from "./values.js";

/** Helm installs a chart's `crds/` before it renders, so the templates see those APIs. */
function addedApis(manifests: readonly Manifest[], context: RenderContext): Set<string> {
  const crds = manifests.filter(({ object, beforeHooks }) => beforeHooks && isKind(object, CRD) && !context.skipsCrds);
  const own = crds.flatMap(({ object }) => resourcesServedBy(crdShape(object)));
  const unserved = own.filter((type) => !context.cluster?.apis?.find(type));
  return new Set([...capabilitiesOf(unserved), ...(context.cluster ? (context.apiVersions ?? []) : [])]);
}

/** What a rendering with no cluster needs to see the cluster's APIs. */
export function withoutCluster({ cluster, apiVersions = [], ...context }: RenderContext): RenderContext {
  return { ...context, apiVersions: [...capabilitiesOf(cluster?.apis?.resources ?? []), ...apiVersions] };
}

export interface RenderedChart {
  manifests: Manifest[];
  files: RenderedFile[];
  notChecked: NotChecked[];
  lookupDenial?: string;
}

/** Renders a chart as an install or an upgrade would. If the caller may not `lookup`, that finds nothing. */
export async function renderChart(
  chart: Chart,
  values: Values,
  context: RenderContext,
  options: SourceOptions,
  parsed: ParsedFiles = new Map(),
): Promise<RenderedChart> {
  if (context.skipsLookup && context.cluster)
    return renderChart(chart, values, withoutCluster(context), options, parsed);
  const prepared = withNotesPrinted(withRevision(chart, context.revision));
  const renderOnce = async (which: Chart): Promise<RenderedChart> => {
    const files = await renderTemplates(which, values, context, options);
    return { manifests: manifestsIn(chart, files, parsed), files, notChecked: [] };
  };
  try {
    const rendered = await renderOnce(prepared);
    const edited = await withApis(prepared, addedApis(rendered.manifests, context));
    return edited ? await renderOnce(edited) : rendered;
  } catch (error) {
    if (!(error instanceof LookupForbiddenError)) throw error;
    const gap = {
      what: "what the chart's lookup calls would find",
      why: `${error.message}, so it was rendered without them`,
    };
    return {
      ...(await renderChart(chart, values, withoutCluster(context), options, parsed)),
      notChecked: [gap],
      lookupDenial: error.message,
    };
  }
}
