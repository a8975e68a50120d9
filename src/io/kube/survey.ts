import type { ApiCatalog } from "../../core/k8s/api-catalog.js";
import { groupKindOf, type KubeObject, keyOf, type ObjectKey, type Ref, type TypeRef } from "../../core/k8s/object.js";
import { groupBy } from "../../core/primitives/index.js";
import { ApiError, hasStatus, UnknownKindError } from "./api-error.js";
import type { CallOptions, Cluster, ListOptions, ReadOptions } from "./cluster.js";
import { listJointly } from "./joint-list.js";

export interface Survey {
  found: Map<ObjectKey, KubeObject>;
  /** Objects that may or may not exist, with the server's reason. */
  unreadable: Map<ObjectKey, string>;
}

export interface SurveyOptions extends CallOptions {
  apis: ApiCatalog;
  /** A label that the objects are expected to carry. Those that lack it are still found. */
  labelSelector?: string;
  /** Without it, only metadata is read. */
  readsWhole?: (type: TypeRef) => boolean;
}

/** Up to this many objects are read one by one rather than by listing everyone's. */
const FEW = 8;

/** The object in a version that the cluster serves; undefined if it serves none, so that no such object exists. */
export function servedRef(ref: Ref, apis: ApiCatalog): Ref | undefined {
  const resource = apis.findAnyVersion(ref);
  // A dead APIService's objects may well exist: asking for one brings out the true error.
  if (!resource) return apis.unavailable.includes(ref.apiVersion) ? ref : undefined;
  return { ...ref, apiVersion: resource.apiVersion };
}

/** Reads one object into a survey. */
export async function lookUp(cluster: Cluster, ref: Ref, survey: Survey, options: ReadOptions): Promise<void> {
  try {
    const object = await cluster.get(ref, options);
    if (object) survey.found.set(keyOf(ref), object);
    else survey.found.delete(keyOf(ref));
  } catch (error) {
    if (error instanceof ApiError) survey.unreadable.set(keyOf(ref), error.message);
    else if (!(error instanceof UnknownKindError)) throw error;
  }
}

/** Lists the collections that hold `refs`, and gives back the refs of those that could not be listed. */
async function listInto(survey: Survey, cluster: Cluster, refs: readonly Ref[], options: ListOptions): Promise<Ref[]> {
  const unlisted = [...groupBy(refs, ({ namespace }) => namespace).values()].map(async (neighbours) => {
    const wanted = new Map(neighbours.map((ref) => [ref.name, ref]));
    const { apiVersion, kind, namespace } = neighbours[0];
    try {
      for await (const object of listJointly(cluster, { apiVersion, kind, namespace }, options)) {
        const ref = wanted.get(object.metadata.name);
        if (ref) survey.found.set(keyOf(ref), object);
      }
      return [];
    } catch (error) {
      // A caller may be allowed to read an object by its name and not to list its kind.
      if (hasStatus(error, 403, 404, 405, 500, 503) || error instanceof UnknownKindError) return neighbours;
      throw error;
    }
  });
  return (await Promise.all(unlisted)).flat();
}

async function surveyKind(
  cluster: Cluster,
  refs: readonly Ref[],
  survey: Survey,
  { labelSelector, metadataOnly, signal }: SurveyOptions & ReadOptions,
): Promise<void> {
  const isFound = (ref: Ref): boolean => survey.found.has(keyOf(ref));
  if (labelSelector !== undefined && refs.length > 1)
    await listInto(survey, cluster, refs, { labelSelector, metadataOnly, signal });
  let open = refs.filter((ref) => !isFound(ref));
  if (open.length > FEW) {
    // Other people's objects are never listed whole.
    const unlisted = new Set(await listInto(survey, cluster, open, { metadataOnly: true, signal }));
    open = open.filter((ref) => unlisted.has(ref) || (!metadataOnly && isFound(ref)));
  }
  for (const ref of open) survey.found.delete(keyOf(ref));
  await Promise.all(open.map((ref) => lookUp(cluster, ref, survey, { metadataOnly, signal })));
}

/** Those of `refs` that exist, in about one request for each kind. Only the kinds that `readsWhole` picks come whole. */
export async function surveyObjects(
  cluster: Cluster,
  refs: readonly Ref[],
  options: SurveyOptions,
  survey: Survey = { found: new Map(), unreadable: new Map() },
): Promise<Survey> {
  const surveyType = (ofType: [Ref, ...Ref[]]): Promise<void> =>
    surveyKind(cluster, ofType, survey, { ...options, metadataOnly: !options.readsWhole?.(ofType[0]) });
  const served = refs.flatMap((ref) => servedRef(ref, options.apis) ?? []);
  await Promise.all([...groupBy(served, groupKindOf).values()].map(surveyType));
  return survey;
}
