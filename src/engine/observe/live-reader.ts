import { POD } from "../../core/k8s/kinds.js";
import { formatSelector } from "../../core/k8s/label-selector.js";
import { type KubeObject, type TypeRef, withMetadata } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/index.js";
import { booleanAt, objectsAt } from "../../core/primitives/json.js";
import { type ClusterReader, type ListQuery, ReadError } from "../../core/release/cluster-reader.js";
import { UnknownReleaseError } from "../../core/release/release.js";
import { accountMay, attributesOf, review } from "../../io/kube/access-review.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { Collection } from "../../io/kube/cluster.js";
import { readPodLog } from "../../io/kube/pod-log.js";
import { listAll, type Reader } from "../../io/kube/reading.js";
import { surveyObjects } from "../../io/kube/survey.js";
import { damageTo, listReleases, readStatus } from "../ledger/status.js";

/** A review must name a namespace. None can have this name, so only cluster-wide bindings apply in it. */
const NO_NAMESPACE = "cluster.scope";
const LOG_LINES = 2000;
/** Whole objects may be large: a CRD or a ClusterServiceVersion runs to megabytes. */
const WHOLE_OBJECTS_IN_PAGE = 100;

type SharingReader = Reader & { shared?: ClusterReader };

function asReadError(error: unknown): ReadError {
  // An InputError here is a ledger that cannot be read.
  if (error instanceof ApiError || error instanceof UnknownKindError || error instanceof InputError)
    return new ReadError(error.message, error);
  throw error;
}

/** Managed fields are half of an object. In a long list they matter only to tell who set a finalizer. */
function lightened(object: KubeObject): KubeObject {
  return object.metadata.deletionTimestamp ? object : withMetadata(object, { managedFields: undefined });
}

/** For work that writes nothing, so that all its parts can share one `liveReader`, with what that has read. */
export async function withSharedReads(reader: Reader): Promise<Reader> {
  const sharing: SharingReader = { ...reader, shared: await liveReader(reader) };
  return sharing;
}

/** A cluster as the caller may see it. Its only requests besides GET are access reviews and dry runs. */
export async function liveReader(reader: SharingReader): Promise<ClusterReader> {
  if (reader.shared) return reader.shared;
  const { cluster, signal } = reader;
  const apis = await cluster.discover({ signal });
  const answers = new Map<string, Promise<unknown>>();
  // That a kind is deprecated, or a pod unsafe, is of no interest to someone who did not ask for it.
  const quietly = { signal, onWarning: (): void => {} };

  function once<T>(question: unknown[], ask: () => Promise<T>): Promise<T | ReadError> {
    const key = JSON.stringify(question);
    if (!answers.has(key)) answers.set(key, ask().catch(asReadError));
    return answers.get(key) as Promise<T | ReadError>;
  }

  function served<T extends TypeRef>(type: T): T | undefined {
    const resource = apis.findAnyVersion(type);
    return resource && { ...type, apiVersion: resource.apiVersion };
  }

  async function list(collection: Collection, { labels, keep, ...query }: ListQuery): Promise<KubeObject[]> {
    const [target, kept] = [served(collection), [] as KubeObject[]];
    if (!target) return kept;
    const options = { ...query, ...quietly, labelSelector: labels && formatSelector(labels) };
    if (!keep) return listAll(reader, target, options);
    const pageSize = query.metadataOnly ? undefined : WHOLE_OBJECTS_IN_PAGE;
    for await (const object of cluster.list(target, { ...options, pageSize }))
      if (keep(object)) kept.push(lightened(object));
    return kept;
  }

  return {
    isLive: true,
    apis,
    access: cluster.access,
    now: async () => (await cluster.request({ method: "GET", path: "/api", signal })).serverTime ?? Date.now(),
    kinds: () => apis.preferred().filter(({ verbs }) => verbs.includes("list") && verbs.includes("delete")),
    get: (ref, options) =>
      once(["get", ref, options], async () => {
        const target = served(ref);
        return target && cluster.get(target, { ...options, signal });
      }),
    findAll: async (refs) => [...(await surveyObjects(cluster, refs, { apis, signal })).found.values()],
    list: (collection, query = {}) =>
      query.keep
        ? list(collection, query).catch(asReadError)
        : once(["list", collection, query], () => list(collection, query)),
    async log({ namespace, pod: name, container, previous }) {
      const pod = { ...POD, metadata: { namespace, name } };
      const log = await readPodLog(cluster, pod, { container, previous, tailLines: LOG_LINES, signal });
      return "why" in log ? new ReadError(log.why) : log;
    },
    callerRules: (namespace = NO_NAMESPACE) =>
      once(["rules", namespace], async () => {
        const status = await review(reader, "SelfSubjectRulesReview", { namespace });
        return {
          rules: [...objectsAt(status, "resourceRules"), ...objectsAt(status, "nonResourceRules")],
          complete: booleanAt(status, "incomplete") !== true,
        };
      }),
    callerMay: (grant) =>
      once(
        ["may", grant],
        async () => booleanAt(await review(reader, "SelfSubjectAccessReview", attributesOf(grant)), "allowed") === true,
      ),
    accountMay: (account, grant) =>
      once(
        ["account", account, grant],
        async () =>
          (await accountMay(reader, account, grant)) ?? new ReadError("you may not create SubjectAccessReviews"),
      ),
    objectionTo: (object) =>
      cluster.create(object, { ...quietly, dryRun: true, fieldValidation: "Ignore" }).then(
        () => undefined,
        (error: unknown) => asReadError(error).why,
      ),
    releases: (namespace) => listReleases(cluster, namespace, { signal }).catch(asReadError),
    release: (id) =>
      readStatus(cluster, id, { signal }).catch((error: unknown) =>
        error instanceof UnknownReleaseError ? undefined : asReadError(error),
      ),
    ledgerDamage: (id) => damageTo(cluster, id, { signal }).catch(asReadError),
  };
}
