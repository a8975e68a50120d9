import { nameOf } from "../../../../src/core/k8s/object.js";
import * as pawl from "../../../../src/engine/index.js";
import type { Scene } from "../apply/scene.js";

export const MEANT = { waivers: [{ rule: "unexpected-prune" }] };

async function withFindings(operate: (options: pawl.ApplyOptions) => Promise<pawl.Finished>) {
  const findings: pawl.Finding[] = [];
  const onEvent = (event: pawl.ReleaseEvent) => event.type === "finding" && findings.push(event);
  return { ...(await operate({ settleMs: 0, timeoutMs: 150_000, onEvent })), findings };
}

export const remove = (scene: Scene, choices: pawl.UninstallOptions = {}) =>
  withFindings((options) => pawl.uninstall(scene.admin, scene.id, { ...options, ...choices }));

export const rollBack = (scene: Scene) => withFindings((options) => pawl.rollback(scene.admin, scene.id, options));

export const create = (scene: Scene, object: any): Promise<any> =>
  scene.admin.create(scene.placed(object), { fieldManager: "someone" });

export async function isAlive(scene: Scene, object: any): Promise<boolean> {
  const live = await scene.live(object);
  return live !== undefined && !live.metadata.deletionTimestamp;
}

export const errorsOf = ({ findings }: { findings: pawl.Finding[] }) =>
  findings.filter(({ severity }) => severity === "error").map(({ object, message }) => `${nameOf(object)} ${message}`);

export const keptBy = ({ kept = [] }: { kept?: pawl.Wait[] }) => kept.map(({ object }) => nameOf(object)).sort();

export async function savedCopies({ admin, id }: Scene): Promise<any[]> {
  const objects = [];
  for (const { name } of await pawl.listSaved(admin, id))
    for await (const object of pawl.savedObjects(admin, id, name)) objects.push(object);
  return objects;
}
