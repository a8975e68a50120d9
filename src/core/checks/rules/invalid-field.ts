import type { MalformedField } from "../../k8s/malformed-fields.js";
import { isDropped } from "../leniency.js";
import { type Found, placeOf, type Rule } from "../rule.js";
import { awaitingCrd, isInSkippedCrd } from "../skipped-crds.js";

function describe(field: MalformedField, kind: string): Pick<Found, "message" | "remedy"> {
  switch (field.problem) {
    case "unknown":
      return { message: `${kind} has no such field`, remedy: "Check its spelling and its indentation, or remove it." };
    case "duplicate":
      return { message: `two entries have the key ${field.key}`, remedy: "Remove one of them." };
    case "mistyped":
      return {
        message: `the value has the wrong type: ${field.detail}`,
        remedy: "Correct the value. A number or a boolean that is meant as text needs quotes.",
      };
  }
}

export const invalidField: Rule = {
  name: "invalid-field",
  summary: "An unknown field, a duplicate list key or a value of the wrong type",
  *check(upgrade) {
    const { release, facts } = upgrade;
    for (const manifest of release.manifests) {
      const { object } = manifest;
      const fields = (facts.dryRuns.get(manifest)?.malformed ?? []).filter(
        (field) => !isDropped(field, manifest, upgrade),
      );
      const awaited = fields.filter(
        ({ problem, path }) => problem === "unknown" && isInSkippedCrd(object, path, facts),
      );
      if (awaited[0])
        yield awaitingCrd(
          manifest,
          awaited.map(({ path }) => path),
          upgrade,
        );
      for (const field of fields.filter((each) => !awaited.includes(each)))
        yield { severity: "error", ...placeOf(manifest, field.path), ...describe(field, object.kind) };
    }
  },
};
