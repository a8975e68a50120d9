import type { MalformedField } from "../../k8s/malformed-fields.js";
import { keyOf } from "../../k8s/object.js";
import { jsonEqual, valueAt } from "../../primitives/json.js";
import { belongsTo } from "../../release/ownership/labels.js";
import type { Manifest } from "../../release/release.js";
import { isDropped } from "../leniency.js";
import { placeOf, type Rule, type Upgrade } from "../rule.js";
import { awaitingCrd, isInSkippedCrd } from "../skipped-crds.js";

/** The version that runs has the same field, so leaving it out changes nothing. */
function isOld({ path }: MalformedField, { object }: Manifest, { facts, release }: Upgrade): boolean {
  const stored = facts.method?.stored?.get(keyOf(object));
  if (stored) return jsonEqual(valueAt(stored, ...path), valueAt(object, ...path));
  const live = facts.live.get(keyOf(object));
  return release.kind === "helm" && live !== undefined && belongsTo(live, facts.id);
}

export const fieldDropped: Rule = {
  name: "field-dropped",
  summary: "An unknown field or a duplicate list entry that is left out, as under OLM or Helm 3",
  *check(upgrade) {
    const { release, facts } = upgrade;
    const [tool, source] = release.kind === "bundle" ? ["OLM", "bundle"] : ["Helm 3", "chart"];
    for (const manifest of release.manifests) {
      const fields = (facts.dryRuns.get(manifest)?.malformed ?? []).filter((field) =>
        isDropped(field, manifest, upgrade),
      );
      const awaited = fields.filter(
        ({ problem, path }) => problem === "unknown" && isInSkippedCrd(manifest.object, path, facts),
      );
      if (awaited[0])
        yield awaitingCrd(
          manifest,
          awaited.map(({ path }) => path),
          upgrade,
        );
      for (const field of fields.filter((each) => !awaited.includes(each))) {
        yield {
          severity: isOld(field, manifest, upgrade) ? "info" : "warning",
          ...placeOf(manifest, field.path),
          message:
            field.problem === "duplicate"
              ? `two entries have the key ${field.key}, so only the last is applied`
              : `${manifest.object.kind} has no such field, so it is left out, as under ${tool}`,
          remedy: `If the author meant it to take effect, the ${source} needs a fix.`,
        };
      }
    }
  },
};
