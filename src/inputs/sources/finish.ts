import { CRD, isKind } from "../../core/k8s/kinds.js";
import { type KubeObject, nameOf, refOf } from "../../core/k8s/object.js";
import { InputError } from "../../core/primitives/errors.js";
import { withoutValueAt } from "../../core/primitives/field-path.js";
import { stringAt } from "../../core/primitives/json.js";
import type { Finding } from "../../core/release/finding.js";
import type { Manifest, Release } from "../../core/release/release.js";
import { clusterMadeRule } from "./cluster-made.js";
import { skippedHookNote, withHookNames } from "./hooks.js";
import { makerOf, statusRule, withoutServerFields } from "./server-fields.js";
import type { RenderContext } from "./source.js";
import { impliedVersion } from "./version.js";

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
  if (manifests.length === 0) throw noObjects(name);
  const version = draft.version || impliedVersion(manifests.map(({ object }) => object)) || digest().slice(0, 12);
  return { ...draft, version, manifests, notes };
}
