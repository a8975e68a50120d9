import type { Refusal } from "../../model/facts.js";
import { groupBy } from "../../model/group-by.js";
import { keyOf, nameOf } from "../../model/object.js";
import type { Manifest } from "../../model/release.js";
import { resolveValidationPath } from "../../model/server-path.js";
import { counted, listed, shortened } from "../../model/wording.js";
import { type Found, placeOf, type Rule } from "../rule.js";

const LONGEST_MESSAGE = 500;

function findingsFor(manifest: Manifest, { message, causes }: Refusal): Found[] {
  const absentNamespace = /^namespaces "(.*)" not found$/.exec(message)?.[1];
  const remedy = absentNamespace
    ? `Create the Namespace ${absentNamespace}, or add it to the release.`
    : "Correct the manifest, or remove what makes the server refuse it.";
  const complaints = causes.some(({ field }) => field !== "") ? causes : [{ field: "", message }];
  return complaints.map((complaint) => ({
    severity: "error",
    ...placeOf(manifest, resolveValidationPath(manifest.object, complaint.field)),
    ...(complaint.field ? { path: complaint.field } : {}),
    message: `the server refuses it: ${shortened(complaint.message, LONGEST_MESSAGE)}`,
    remedy,
  }));
}

export const serverRefused: Rule = {
  name: "server-refused",
  summary: "An object that the server refuses in a dry run, for a reason that no other rule names",
  *check({ release, facts }, earlier) {
    const errors = groupBy(
      earlier.filter(({ severity, rule }) => severity === "error" && rule !== "owned-elsewhere"),
      ({ object }) => keyOf(object),
    );
    const deferred: { name: string; why: string }[] = [];
    for (const manifest of release.manifests) {
      const dryRun = facts.dryRuns.get(manifest);
      if (dryRun?.outcome === "deferred") deferred.push({ name: nameOf(manifest.object), why: dryRun.why });
      if (dryRun?.outcome !== "refused") continue;
      const known = errors.get(keyOf(manifest.object));
      if (!known) yield* findingsFor(manifest, dryRun.refusal);
      // A repair deletes the object, so its replacement must be sure to be taken.
      else if (known.some(({ repairCost }) => repairCost) && typeof dryRun.asNew === "object")
        yield* findingsFor(manifest, dryRun.asNew);
    }
    for (const [why, group] of groupBy(deferred, (item) => item.why)) {
      const names = group.map(({ name }) => name);
      yield {
        what: `the server's dry run of ${names.length > 3 ? `${counted(names.length, "object")}: ` : ""}${listed(names)}`,
        why,
      };
    }
  },
};
