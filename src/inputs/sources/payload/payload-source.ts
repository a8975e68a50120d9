import {
  CLUSTER_OPERATOR_CRD,
  EXPECTED_VERSIONS,
  formatVersions,
  isExpectation,
  reportedVersions,
} from "../../../core/k8s/cluster-operator.js";
import { hookOf } from "../../../core/k8s/hooks.js";
import { CLUSTER_OPERATOR, isKind } from "../../../core/k8s/kinds.js";
import { keyOf, nameOf, refOf, withMetadata } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, listed, stringifyJson, withoutValueAt } from "../../../core/primitives/index.js";
import { ifAllowed } from "../../../core/release/cluster-reader.js";
import type { Finding } from "../../../core/release/finding.js";
import { bareObject, belongsTo } from "../../../core/release/ownership/labels.js";
import { type Manifest, originOf } from "../../../core/release/release.js";
import { finishRelease } from "../finish.js";
import type { RenderContext, Source, SourceOptions } from "../source.js";
import type { PayloadFiles } from "./files.js";
import { type Payload, readPayload, STAND_IN_IMAGE } from "./payload.js";
import { capabilitiesOf, isCreateOnly, isDeletion, isEnabled, isUnmanaged, type PayloadOptions } from "./selection.js";

/** The status is the operator's to write. What the manifest says there becomes what pawl waits for. */
function asExpectation(manifest: Manifest): Manifest {
  const { object } = manifest;
  const versions = reportedVersions(object);
  if (
    versions.length === 0 ||
    !versions.every(({ name, version }) => /^[^,=]+$/.test(name) && /^[^,]+$/.test(version))
  ) {
    const message = `${nameOf(object)} must list in status.versions the names and versions, as text, to wait for`;
    throw new InputError(message, originOf(manifest, ["status", "versions"]));
  }
  const annotations = { ...object.metadata.annotations, [EXPECTED_VERSIONS]: formatVersions(versions) };
  const spec = object.spec ?? {};
  return { ...manifest, object: { ...withMetadata(withoutValueAt(object, ["status"]), { annotations }), spec } };
}

function asApplied(manifest: Manifest): Manifest {
  const { object, slot } = manifest;
  if (hookOf(object)) {
    const message = `${nameOf(object)} is marked as a hook or a migration, but in a payload the files' names give the order; remove the annotation`;
    throw new InputError(message, originOf(manifest, ["metadata", "annotations"]));
  }
  if (isKind(object, CLUSTER_OPERATOR)) return asExpectation(manifest);
  return slot && isCreateOnly(object) ? { ...manifest, slot: { ...slot, createOnly: true } } : manifest;
}

/** Plain Kubernetes does not serve ClusterOperator, so the release brings the CRD where nothing else does. */
async function missingDefinition(manifests: readonly Manifest[], { cluster, id }: RenderContext): Promise<Manifest[]> {
  const object = CLUSTER_OPERATOR_CRD;
  const isShipped = manifests.some((manifest) => keyOf(manifest.object) === keyOf(object));
  if (!cluster || isShipped || !manifests.some((manifest) => isExpectation(manifest.object))) return [];
  const live = ifAllowed(await cluster.get(refOf(object)));
  if (live ? !belongsTo(live, id) : cluster.apis?.find(CLUSTER_OPERATOR)) return [];
  return [{ object, origin: { file: "pawl", line: 1 }, slot: { position: -1 } }];
}

function standInNotes(manifests: readonly Manifest[], { cluster }: RenderContext): Finding[] {
  return manifests
    .filter(({ object }) => stringifyJson(object).includes(STAND_IN_IMAGE))
    .map(({ object, origin }) => ({
      rule: "release-image-unknown",
      severity: cluster ? "warning" : "info",
      object: refOf(object),
      message: `uses the release image, which a folder does not name, so ${STAND_IN_IMAGE} stands in`,
      remedy: "Pass --release-image, or give the payload as oci://IMAGE.",
      origin,
    }));
}

/** The part of a payload that the capabilities and overrides choose. */
export function payloadSource(
  payload: Payload,
  options: PayloadOptions & Pick<SourceOptions, "releaseVersion">,
): Source {
  const { name, image } = payload;
  const version = options.releaseVersion ?? payload.version;
  const enabled = payload.manifests.filter(({ object }) => isEnabled(object, options));
  const managed = enabled.filter(({ object }) => !isUnmanaged(object, options));
  const applied = managed.filter((manifest) => !isDeletion(manifest)).map(asApplied);
  const info = {
    image,
    deletions: managed
      .filter(isDeletion)
      .map(({ object, origin, slot }) => ({ object: bareObject(refOf(object)), origin, slot })),
    unmanaged: enabled.filter(({ object }) => isUnmanaged(object, options)).map(({ object }) => refOf(object)),
  };
  const contents = [applied, info.deletions].map((list) => list.map(({ object, slot }) => [object, slot]));
  const digest = digestOf({ kind: "payload", version, image, contents });
  return {
    kind: "payload",
    digest,
    async render(context) {
      const manifests = [...(await missingDefinition(applied, context)), ...applied];
      const notes = image === undefined ? standInNotes(applied, context) : [];
      return finishRelease(
        { kind: "payload", name, digest: () => digest, version, manifests, notes, payload: info },
        context,
      );
    },
  };
}

export function capabilitiesIn({ manifests }: Payload): string[] {
  return [...new Set(manifests.flatMap(({ object }) => capabilitiesOf(object)))].sort();
}

/** A mistyped capability would quietly leave a part of the platform out. */
export function openPayload(files: PayloadFiles, options: SourceOptions): Source {
  const payload = readPayload(files, options);
  const known = capabilitiesIn(payload);
  const unknown = options.capabilities?.find((name) => !known.includes(name));
  if (unknown !== undefined && !options.ignoreForeign)
    throw new InputError(`${files.name} has no capability "${unknown}"; it has ${listed(known, 30) || "none"}`);
  return payloadSource(payload, options);
}
