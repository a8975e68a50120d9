import { dataOf } from "../k8s/data-keys.js";
import { hookOf } from "../k8s/hooks.js";
import { isKind, SECRET } from "../k8s/kinds.js";
import { keyOf, refOf } from "../k8s/object.js";
import { isPersonsEdit } from "../release/ownership/field-ownership.js";
import { belongsTo } from "../release/ownership/labels.js";
import type { Task } from "../release/step.js";
import type { PlanInput } from "./input.js";

/** Saves the Secrets whose values the plan overwrites, where no source and no record of Helm's holds those. */
export function savingTasks({ release, facts, adoption }: PlanInput): Task[] {
  return release.manifests.flatMap((manifest): Task[] => {
    const live = isKind(manifest.object, SECRET) ? facts.live.get(keyOf(manifest.object)) : undefined;
    if (!live || facts.upToDate.has(keyOf(live)) || hookOf(manifest.object)) return [];
    const wanted = dataOf(manifest.object);
    const isAdopted =
      adoption !== undefined && !belongsTo(live, facts.id) && !facts.installers.keepsList(facts.installers.of(live));
    const losesData = isAdopted && [...dataOf(live)].some(([key, value]) => wanted.get(key) !== value);
    // A program that keeps writing its own value has it elsewhere, and would cause a copy at every apply.
    const undoesEdit = facts.dryRuns
      .get(manifest)
      ?.conflicts.some(
        ({ path, manager, resolution }) => path?.[0] === "data" && resolution !== "yield" && isPersonsEdit(manager),
      );
    return losesData || undoesEdit ? [{ action: "save", object: refOf(live) }] : [];
  });
}
