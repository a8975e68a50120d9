import type { ApiCatalog } from "../model/api-catalog.js";
import { groupBy } from "../model/group-by.js";
import { groupKindOf, keyOf, type KubeObject, type ObjectKey, type Ref } from "../model/object.js";
import { ApiError, hasStatus, UnknownKindError } from "./api-error.js";
import type { CallOptions, Cluster, ReadOptions } from "./cluster.js";

export interface Survey {
  found: Map<ObjectKey, KubeObject>;
  /** Objects that may or may not exist, with the server's reason. */
  unreadable: Map<ObjectKey, string>;
}

export interface SurveyOptions extends CallOptions {
  apis: ApiCatalog;
  /** A label that the objects are expected to carry. Those that lack it are still found. */
  labelSelector?: string;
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

async function surveyCollection(
  cluster: Cluster,
  refs: [Ref, ...Ref[]],
  survey: Survey,
  options: SurveyOptions,
): Promise<void> {
  const { signal } = options;
  const missing = new Map(refs.map((ref) => [ref.name, ref]));
  const list = async (labelSelector?: string): Promise<boolean> => {
    const { apiVersion, kind, namespace } = refs[0];
    try {
      for await (const object of cluster.list(
        { apiVersion, kind, namespace },
        { labelSelector, metadataOnly: true, signal },
      )) {
        const ref = missing.get(object.metadata.name);
        if (ref) survey.found.set(keyOf(ref), object);
        missing.delete(object.metadata.name);
      }
      return true;
    } catch (error) {
      // A caller may be allowed to read an object by its name and not to list its kind.
      if (hasStatus(error, 403, 404, 405, 500, 503) || error instanceof UnknownKindError) return false;
      throw error;
    }
  };
  if (options.labelSelector !== undefined && missing.size > 1) await list(options.labelSelector);
  if (missing.size > FEW && (await list())) return;
  await Promise.all([...missing.values()].map((ref) => lookUp(cluster, ref, survey, { metadataOnly: true, signal })));
}

/** The metadata of those of `refs` that exist, in about one request for each kind and namespace. */
export async function surveyMetadata(cluster: Cluster, refs: readonly Ref[], options: SurveyOptions): Promise<Survey> {
  const survey: Survey = { found: new Map(), unreadable: new Map() };
  const served = refs.flatMap((ref) => servedRef(ref, options.apis) ?? []);
  const collections = groupBy(served, (ref) => `${groupKindOf(ref)}/${ref.namespace ?? ""}`);
  await Promise.all([...collections.values()].map((group) => surveyCollection(cluster, group, survey, options)));
  return survey;
}
