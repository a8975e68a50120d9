import { ApiCatalog } from "../../../core/k8s/api-catalog.js";
import { crdShape, resourcesServedBy } from "../../../core/k8s/crd.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import type { Manifest } from "../../../core/release/release.js";
import type { Chart } from "./chart.js";
import { unpackedFiles } from "./subcharts.js";

const ASKS_FOR_API = /(\.Capabilities\.APIVersions\.Has\s+)"([^"]+)"/g;

/** As `.Capabilities` lists them: `GROUP/VERSION`, and `GROUP/VERSION/KIND`. */
function apisOf(manifests: readonly Manifest[], served: ApiCatalog | undefined): Set<string> {
  const crds = manifests.filter(({ object, beforeHooks }) => beforeHooks && isKind(object, CRD));
  const resources = crds
    .flatMap(({ object }) => resourcesServedBy(crdShape(object)))
    .filter((type) => !served?.find(type));
  return new Set(resources.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]));
}

/**
 * Helm installs a chart's `crds/` before it renders, so the templates see those APIs. A dry run against a server takes
 * no `--api-versions`, so each question about one is asked about `v1` instead. Undefined if there is no such question.
 */
export async function withOwnApis(
  chart: Chart,
  manifests: readonly Manifest[],
  served: ApiCatalog | undefined,
): Promise<Chart | undefined> {
  const apis = apisOf(manifests, served);
  if (apis.size === 0) return undefined;
  const files = await unpackedFiles(chart);
  const edits = [...files].flatMap(([path, bytes]): [string, Uint8Array][] => {
    const text = path.includes("templates/") ? Buffer.from(bytes).toString() : "";
    const edited = text.replace(ASKS_FOR_API, (whole, call: string, api: string) =>
      apis.has(api) ? `${call}"v1"` : whole,
    );
    return edited === text ? [] : [[path, Buffer.from(edited)]];
  });
  return edits.length > 0 ? { ...chart, files: new Map([...files, ...edits]), isEdited: true } : undefined;
}
