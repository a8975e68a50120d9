import { crdShape, resourcesServedBy } from "../../src/core/k8s/crd.js";
import { CRD, isKind, NAMESPACE } from "../../src/core/k8s/kinds.js";
import { fullNameOf, keyOf, refOf } from "../../src/core/k8s/object.js";
import { PawlError } from "../../src/core/primitives/errors.js";
import type { Cluster, KubeObject, Ref } from "../../src/engine/index.js";
import { pause } from "../../src/io/http/abort.js";
import { hasStatus, UnknownKindError } from "../../src/io/kube/api-error.js";
import { readLive } from "../../src/io/kube/reading.js";

const POLL_MS = 500;
const WAIT_LIMIT_MS = 180_000;

/** Asks until `trouble` names none, and gives what it named last. */
export async function onceSettled(trouble: () => Promise<string[]>, patienceMs = WAIT_LIMIT_MS): Promise<string[]> {
  const start = performance.now();
  for (;;) {
    const found = await trouble();
    const waitedMs = performance.now() - start;
    if (found.length === 0 || waitedMs > patienceMs) return found;
    await pause(Math.max(POLL_MS, waitedMs / 4));
  }
}

export async function existing(cluster: Cluster, refs: readonly (Ref | KubeObject)[]): Promise<KubeObject[]> {
  const read = (ref: Ref | KubeObject): Promise<KubeObject | undefined> =>
    readLive({ cluster }, refOf(ref), { metadataOnly: true });
  return (await Promise.all(refs.map(read))).filter((object) => object !== undefined);
}

/** Deletes objects as a user would by hand, and gives those that do not go. */
export async function removeAll(cluster: Cluster, refs: readonly (Ref | KubeObject)[]): Promise<string[]> {
  const live = await existing(cluster, refs);
  const unlessGone = (error: unknown): void => {
    if (!(error instanceof UnknownKindError)) throw error;
  };
  await Promise.all(live.map((object) => cluster.delete(refOf(object)).catch(unlessGone)));
  return onceSettled(async () => (await existing(cluster, live)).map(fullNameOf));
}

/** What a trial puts into the cluster beside the release. */
export class Props {
  readonly #cluster: Cluster;
  readonly #made = new Map<string, Ref>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get refs(): Ref[] {
    return [...this.#made.values()];
  }

  async provide(objects: readonly KubeObject[]): Promise<void> {
    for (const object of objects) {
      const { namespace } = object.metadata;
      if (namespace) await this.#provideNamespace(namespace);
      this.#made.set(keyOf(object), refOf(object));
      await this.#cluster.apply(object, { fieldManager: "stand-in" });
    }
    const types = objects.filter((object) => isKind(object, CRD)).flatMap((crd) => resourcesServedBy(crdShape(crd)));
    const unserved = await onceSettled(async () => {
      const apis = await this.#cluster.discover({ refresh: true });
      return types.filter((type) => !apis.find(type)).map(({ kind }) => kind);
    });
    if (unserved.length > 0) throw new PawlError(`the stand-ins for ${unserved.join(", ")} are not served`);
  }

  async #provideNamespace(name: string): Promise<void> {
    try {
      const namespace = await this.#cluster.create({ ...NAMESPACE, metadata: { name } });
      this.#made.set(keyOf(namespace), refOf(namespace));
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
