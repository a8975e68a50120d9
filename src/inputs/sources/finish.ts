import { CONFIG_MAP, CRD, EVENT, isKind, SERVICE, SERVICE_ACCOUNT } from "../../core/k8s/kinds.js";
import { groupKindOf, type KubeObject, nameOf, refOf } from "../../core/k8s/object.js";
import { InputError, withoutValueAt } from "../../core/primitives/index.js";
import { objectAt, stringAt, valueAt } from "../../core/primitives/json.js";
import type { Finding } from "../../core/release/finding.js";
import type { Manifest, Release } from "../../core/release/release.js";
import { skippedHookNote, withHookNames } from "./hooks.js";
import { isDumped, makerOf, statusRule, withoutServerFields } from "./server-fields.js";
import type { RenderContext } from "./source.js";
import { impliedVersion } from "./version.js";

/** They hold one cluster's authorities, and its controllers undo any other content. */
const AUTHORITY_MAPS = new Set(["kube-root-ca.crt", "openshift-service-ca.crt"]);
const ACCOUNT_SETTINGS = [
  ["imagePullSecrets"],
  ["automountServiceAccountToken"],
  ["metadata", "labels"],
  ["metadata", "annotations"],
];

const placeOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** Tells the dumped objects that every cluster makes for itself, and that name no owner. */
function clusterMadeRule(objects: readonly KubeObject[]): (object: KubeObject) => boolean {
  const selecting = new Set(
    objects.filter((each) => isKind(each, SERVICE) && objectAt(each, "spec", "selector")).map(placeOf),
  );
  return (object) => {
    if (!isDumped(object)) return false;
    const [{ name }, kind] = [object.metadata, groupKindOf(object)];
    const isApiServer = placeOf(object) === "default/kubernetes";
    if (isKind(object, CONFIG_MAP)) return AUTHORITY_MAPS.has(name);
    if (isKind(object, SERVICE_ACCOUNT))
      return name === "default" && ACCOUNT_SETTINGS.every((path) => valueAt(object, ...path) === undefined);
    if (kind === "Endpoints") return isApiServer || selecting.has(placeOf(object));
    if (isKind(object, SERVICE) || kind === "EndpointSlice.discovery.k8s.io") return isApiServer;
    return isKind(object, EVENT) || kind === "Event.events.k8s.io";
  };
}

/** A release as its kind of source yields it. */
export interface Draft extends Omit<Release, "version" | "notes"> {
  /** What messages call the source. */
  name: string;
  /** Stands in for a version that is neither stated nor implied. */
  digest: () => string;
  /** As the user or the source states it. */
  version: string | undefined;
  notes?: Finding[];
}

export function noObjects(name: string): InputError {
  return new InputError(`${name} holds no Kubernetes objects to install`);
}

function derivedObjectNote({ object, origin }: Manifest, maker: string | undefined): Finding | undefined {
  if (maker === undefined) return undefined;
  return {
    rule: "object-skipped",
    severity: "info",
    object: refOf(object),
    message: `is not installed: it was made by ${maker}, which will make its own`,
    remedy: "Remove it from the source.",
    origin,
  };
}

const CONVERTER_CA = ["spec", "conversion", "webhook", "clientConfig", "caBundle"];

/** Generators leave a placeholder, such as a line break, for an injector to fill. With it a CRD is never Established. */
function withoutPlaceholderCa(object: KubeObject): KubeObject {
  const encoded = isKind(object, CRD) ? stringAt(object, ...CONVERTER_CA) : undefined;
  const isPlaceholder = encoded !== undefined && !Buffer.from(encoded, "base64").includes("-----BEGIN");
  return isPlaceholder ? withoutValueAt(object, CONVERTER_CA) : object;
}

/** What holds for every kind of source: no server fields, no hooks that never run, a name for each object, a version. */
export async function finishRelease({ name, digest, ...draft }: Draft, context: RenderContext): Promise<Release> {
  const written = draft.manifests.map(({ object }) => object);
  const keepsStatus = await statusRule(written, context.cluster);
  const byUid = new Map(written.map((object) => [object.metadata.uid ?? "", object]));
  const isClusterMade = clusterMadeRule(written);
  const makerName = (object: KubeObject): string | undefined => {
    const maker = makerOf(object, byUid);
    return maker ? nameOf(maker) : isClusterMade(object) ? "the cluster" : undefined;
  };
  const notes = [...(draft.notes ?? [])];
  const manifests: Manifest[] = [];
  for (const manifest of withHookNames(draft.manifests)) {
    const { object } = manifest;
    const note = skippedHookNote(manifest) ?? derivedObjectNote(manifest, makerName(object));
    if (note) {
      notes.push(note);
      continue;
    }
    const stripped = withoutServerFields(keepsStatus(object) ? object : withoutValueAt(object, ["status"]));
    manifests.push({ ...manifest, object: withoutPlaceholderCa(stripped) });
  }
  // Applying an empty release would prune everything that the last one installed.
  if (manifests.length === 0 && !context.mayBeEmpty) throw noObjects(name);
  const version = draft.version || impliedVersion(manifests.map(({ object }) => object)) || digest().slice(0, 12);
  return { ...draft, version, manifests, notes };
}
