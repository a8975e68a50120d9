import { counted, listed } from "../../primitives/index.js";
import { compareSchemas } from "../../schema/compare.js";
import { serves, treatsAlike, versionNamed } from "../crd-changes.js";
import { surveysOf } from "../existing/survey.js";
import { placeOf, type Rule } from "../rule.js";

const MAX_SHOWN = 5;

export const schemaTightened: Rule = {
  name: "schema-tightened",
  summary: "A tighter schema that no known object violates",
  async *check(upgrade) {
    for (const { change, broken, objects } of await surveysOf(upgrade)) {
      const { manifest, before, after } = change;
      for (const [index, { name, served, schema }] of after.versions.entries()) {
        if (!served || !serves(before, name) || treatsAlike(change, name)) continue;
        const changes = compareSchemas(versionNamed(before, name)?.schema, schema)
          .filter(({ tightens, path }) => tightens && !broken.has(path))
          .filter((each) => after.prunes || each.change !== "field-removed")
          .map(({ path, description }) => `${path || "the object"} ${description}`);
        if (changes.length === 0) continue;
        const seen = objects === 0 ? "no object is known" : `${counted(objects, "known object")} checked`;
        yield {
          severity: "info",
          ...placeOf(manifest, ["spec", "versions", index]),
          message: `${name} is tighter in ${counted(changes.length, "way")} (${seen}): ${listed(changes, MAX_SHOWN)}`,
          remedy: "Look over manifests that are not applied yet, and backups that you may restore.",
        };
      }
    }
  },
};
