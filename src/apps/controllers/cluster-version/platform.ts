import { pinned } from "../../../core/k8s/image.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import type { HistoryEntry } from "../../../core/release/cluster-version.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { releaseIn } from "../../../engine/operations/prepare.js";
import {
  type RevisionRecord,
  type Revisions,
  readRevisions,
  type StoredPlan,
} from "../../../engine/operations/status.js";
import { payloadInImage, RELEASE_FOLDER } from "../../../inputs/sources/payload/files.js";
import { type Payload, readPayload } from "../../../inputs/sources/payload/payload.js";
import { payloadSource } from "../../../inputs/sources/payload/payload-source.js";
import type { PayloadOptions } from "../../../inputs/sources/payload/selection.js";
import { storedPayloadSource } from "../../../inputs/sources/payload/stored-source.js";
import type { Source } from "../../../inputs/sources/source.js";
import { openImage } from "../../../io/oci/image.js";
import type { Context } from "../../../io/runtime/context.js";
import { dockerConfigsIn } from "../pull-secrets.js";
import { type Capabilities, capabilitiesFor } from "./capabilities.js";
import type { VersionSpec } from "./spec.js";

export const RELEASE_NAME = "cluster-version";
/** The one that runs, and the one that is asked for. */
const PAYLOADS_HELD = 2;

export interface Selected {
  source: Source;
  /** Absent if the source is a stored one. */
  capabilities?: Capabilities;
}

/** The release that a ClusterVersion stands for, and the payloads that it is made from. */
export class Platform {
  readonly id: ReleaseId;
  readonly #context: Context;
  readonly #profile: PayloadOptions;
  readonly #payloads = new Map<string, Payload>();

  constructor(context: Context, profile: PayloadOptions) {
    this.id = { name: RELEASE_NAME, namespace: context.namespace };
    this.#context = context;
    this.#profile = profile;
  }

  ledger(): Promise<Revisions> {
    return readRevisions(this.#context.cluster, this.id, this.#context);
  }

  /** The newest revision that passes the test, with its plan. */
  async stored(
    test: (revision: RevisionRecord) => boolean = () => true,
  ): Promise<{ revision: RevisionRecord; plan: StoredPlan } | undefined> {
    const ledger = await this.ledger();
    const revision = ledger.revisions.findLast(test);
    return revision && { revision, plan: await ledger.planOf(revision, this.#context) };
  }

  /** Those of the last payload that was fully applied, or else of the one that is being installed. */
  async runningObjects(): Promise<KubeObject[]> {
    const stored = (await this.stored(({ state }) => state === "succeeded")) ?? (await this.stored());
    return stored?.plan.objects.map(({ object }) => object) ?? [];
  }

  /** A tag is resolved anew each time, and the payload's `image` is pinned by the digest that it had. */
  async pull(reference: string): Promise<Payload> {
    const payload = this.#payloads.get(reference) ?? (await this.#read(reference));
    const image = payload.image ?? reference;
    this.#payloads.delete(image);
    this.#payloads.set(image, payload);
    for (const key of [...this.#payloads.keys()].slice(0, -PAYLOADS_HELD)) this.#payloads.delete(key);
    return payload;
  }

  async select(payload: Payload, spec: VersionSpec, enabled: readonly string[] = []): Promise<Required<Selected>> {
    const installed = new Set((await (await this.ledger()).inventory(this.#context)).keys());
    const capabilities = capabilitiesFor(payload, spec, { enabled, installed });
    const source = payloadSource(payload, { capabilities: capabilities.enabled, unmanaged: spec.unmanaged });
    return { source, capabilities };
  }

  /** The ledger's copy of an entry's payload. A registry may be down, even because the payload is updating it. */
  async storedSource(entry: HistoryEntry, spec: VersionSpec): Promise<Source | undefined> {
    const { revision, plan } = (await this.stored()) ?? {};
    if (!revision || !plan?.payload || revision.version !== entry.version) return undefined;
    if ((plan.payload.image ?? "") !== pinned(entry.image, entry.digest)) return undefined;
    return storedPayloadSource(releaseIn(plan, revision.version), revision.sourceDigest, spec);
  }

  async #read(reference: string): Promise<Payload> {
    const { cluster, namespace: releaseNamespace, signal } = this.#context;
    const secrets = [releaseNamespace, "openshift-config"].map((namespace) => ({ namespace, name: "pull-secret" }));
    const image = await openImage(reference, { dockerConfigs: await dockerConfigsIn(cluster, secrets), signal });
    const files = await payloadInImage(image, reference);
    if (!files) throw new InputError(`${reference} is not a release payload: it has no /${RELEASE_FOLDER}`);
    return readPayload(files, this.#profile);
  }
}
