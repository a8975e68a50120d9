import { createHash } from "node:crypto";
import { API_SERVICE, isKind } from "../../src/core/k8s/kinds.js";
import { keyOf } from "../../src/core/k8s/object.js";
import type { Release } from "../../src/core/release/release.js";
import { type KubeObject, openSource, type ReleaseId, type Source } from "../../src/engine/index.js";
import { renderRelease } from "../../src/engine/operations/render.js";
import type { Edge } from "./edges.js";
import { EVERYTHING } from "./lanes.js";
import { type StandIn, standInsFor } from "./stand-ins.js";

/** One bundle of an edge. */
export interface Side {
  source: Source;
  /** As rendered offline. */
  release: Release;
  objects: KubeObject[];
  standIns: StandIn[];
}

/** An edge, read and given a place in the cluster. */
export interface Scene {
  id: ReleaseId;
  from: Side;
  to: Side;
}

async function openSide(folder: string, id: ReleaseId): Promise<Side> {
  const source = await openSource(folder);
  const release = await renderRelease(source, { id, isUpgrade: false });
  return { source, release, objects: release.manifests.map(({ object }) => object), standIns: standInsFor(release) };
}

export async function openScene(edge: Edge): Promise<Scene> {
  const namespace = `corpus-${createHash("sha256").update(edge.name).digest("hex").slice(0, 8)}`;
  const id = { name: "operator", namespace };
  const [from, to] = await Promise.all([openSide(edge.from, id), openSide(edge.to, id)]);
  return { id, from, to };
}

/** All that the edge may create. */
export function objectsOf({ from, to }: Scene): KubeObject[] {
  return [from, to].flatMap(({ objects, standIns }) => [...objects, ...standIns.flatMap((standIn) => standIn.objects)]);
}

/** What the edge could share with another: whatever lies outside its namespace. */
export function claimsOf(scene: Scene): Set<string> {
  const outside = objectsOf(scene).filter(({ metadata }) => metadata.namespace !== scene.id.namespace);
  // Nothing serves an APIService in a sandbox, and while one is dead no namespace can be deleted.
  return new Set(outside.map((object) => (isKind(object, API_SERVICE) ? EVERYTHING : keyOf(object))));
}
