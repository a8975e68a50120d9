import { placeOf, type Rule } from "../rule.js";

export const fieldDropped: Rule = {
  name: "field-dropped",
  summary: "A bundle's unknown field or duplicate list entry, which is left out",
  *check({ release, facts }) {
    if (release.kind !== "bundle") return;
    for (const manifest of release.manifests) {
      for (const field of facts.dryRuns.get(manifest)?.malformed ?? []) {
        if (field.problem === "mistyped") continue;
        yield {
          severity: "warning",
          ...placeOf(manifest, field.path),
          message:
            field.problem === "unknown"
              ? `${manifest.object.kind} has no such field, so it is left out, as under OLM`
              : `two entries have the key ${field.key}, so only the last is applied`,
          remedy: "If the author meant it to take effect, the bundle needs a fix.",
        };
      }
    }
  },
};
