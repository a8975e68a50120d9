import { dataOf } from "../../../core/k8s/data-keys.js";
import { isKind, SECRET } from "../../../core/k8s/kinds.js";
import { type KubeObject, keyOf, nameOf } from "../../../core/k8s/object.js";
import { withStringDataEncoded } from "../../../core/k8s/secrets.js";
import { listed } from "../../../core/primitives/index.js";
import type { NotChecked } from "../../../core/release/finding.js";
import type { Manifest } from "../../../core/release/release.js";
import type { RenderContext } from "../source.js";
import { type Chart, fileNameIn } from "./chart.js";
import { Lookups } from "./lookups.js";
import type { RenderedChart } from "./render-chart.js";
import { IN_CRDS } from "./rendered.js";

/** The template functions that give another result at each call, and a digest of the time. */
const GENERATOR =
  /\bnow\b.{0,80}sum\b|\b(?:rand[A-Z]\w*|uuidv\d|gen(?:CA|Private|Self|Signed)\w*|htpasswd|bcrypt|encryptAES|shuffle)\b/;
const IS_TEMPLATE = /^(?:charts\/[^/]+\/)*templates\//;
const DATE_AND_TIME = /\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?|\bm=\+[\d.]+/g;

/** A time differs between two renderings only if the clock happens to tick, and it unlocks no data. */
function timelessDataOf(object: KubeObject): Map<string, string> {
  const textOf = (value: string): string =>
    isKind(object, SECRET) ? Buffer.from(value, "base64").toString("latin1") : value;
  const data = [...dataOf(withStringDataEncoded(object))];
  return new Map(data.map(([key, value]) => [key, textOf(value).replace(DATE_AND_TIME, "")]));
}

/** A hook may have the name of an ordinary object. */
function identityOf({ object }: Manifest): string {
  return `${keyOf(object)} ${object.metadata.annotations?.["helm.sh/hook"] ?? ""}`;
}

function differingKeys(first: KubeObject, second: KubeObject | undefined): string[] {
  if (!second) return [];
  const others = timelessDataOf(second);
  return [...timelessDataOf(first)].flatMap(([key, value]) =>
    others.has(key) && others.get(key) !== value ? key : [],
  );
}

export interface Rendering {
  chart: Chart;
  /** With subcharts unpacked. */
  files: ReadonlyMap<string, Uint8Array>;
  /** The user's values, which `tpl` may render. */
  valuesText: string;
  context: RenderContext;
  render: () => Promise<RenderedChart>;
}

/** Renders a chart, and a second time if it may generate values, to tell which keys get them. */
export async function renderWithGeneratedKeys(rendering: Rendering): Promise<RenderedChart> {
  const { chart, files, valuesText, context, render } = rendering;
  const texts = [...files].flatMap(([path, bytes]) =>
    IN_CRDS.test(path) ? [] : [[path, Buffer.from(bytes).toString()] as const],
  );
  const mayGenerate = GENERATOR.test(valuesText) || texts.some(([, text]) => GENERATOR.test(text));
  const [first, again] = await Promise.all([render(), mayGenerate ? render() : undefined]);
  if (!again) return first;

  const second = new Map(again.manifests.map((manifest) => [identityOf(manifest), manifest.object]));
  const lookups = context.cluster ? undefined : new Lookups(new Map(texts.filter(([path]) => IS_TEMPLATE.test(path))));
  const paths = new Map(texts.map(([path]) => [fileNameIn(chart, path), path]));
  const notChecked: NotChecked[] = [...first.notChecked];
  const manifests = first.manifests.map((manifest) => {
    const keys = differingKeys(manifest.object, second.get(identityOf(manifest)));
    const guarded = keys.filter((key) => lookups?.mayGuard(paths.get(manifest.origin.file) ?? "", key));
    if (guarded.length > 0) {
      notChecked.push({
        what: `whether ${nameOf(manifest.object)} keeps its generated ${listed(guarded)}`,
        why: "its template calls lookup, which finds nothing without a cluster",
      });
    }
    const generatedKeys = keys.filter((key) => !guarded.includes(key));
    return generatedKeys.length > 0 ? { ...manifest, generatedKeys } : manifest;
  });
  return { ...first, manifests, notChecked };
}
