import { isBuiltIn, isKind, SECRET } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
import { keyOf } from "../k8s/object.js";
import { advice, allow, groupBy, listed, segmentsOf } from "../primitives/index.js";
import { stringMapAt } from "../primitives/json.js";
import type { Finding } from "../release/finding.js";
import { remedyOf } from "../release/finding.js";
import type { FieldChange } from "../release/reports/plan-report.js";
import type { Difference, Snapshot } from "./changes.js";
import { describeFields, holdsData } from "./changes.js";

/** An operator writes these from its resource's spec, and another version writes them otherwise. */
const CONFIGURATION_FILE = /\.(ya?ml|json|toml|ini|conf|cfg|cnf|xml|properties|tmpl|sh)(\.gz)?$/;

/** The values that it had and has no more. What the old version also rewrote when it started is made anew each time. */
function overwrittenIn({ object, before, fields }: Difference, inControl: readonly FieldChange[]): FieldChange[] {
  const isOwned = (before?.metadata.ownerReferences?.length ?? 0) > 0;
  // A key that it filled may be one that is made only once.
  const rewritten = inControl.filter((field) => field.before !== undefined || !isKind(object, SECRET));
  const lost = fields.filter(
    (field) =>
      field.before !== undefined &&
      !field.path.endsWith("(order)") &&
      !rewritten.some(({ path }) => path === field.path),
  );
  if (isKind(object, SECRET))
    return lost.filter(
      ({ path }) =>
        path.startsWith("data") &&
        !(
          isOwned &&
          CONFIGURATION_FILE.test(
            segmentsOf(path)
              .at(-1)
              ?.replace(/^\["|"\]$/g, "") ?? "",
          )
        ),
    );
  // A resource that has an owner is made from that.
  return isBuiltIn(object) || isOwned ? [] : lost.filter(({ path }) => !path.startsWith("metadata"));
}

/** Whether it is a Secret with a value that the copy began without. Only a second start shows if that is made anew each time. */
export function hasNewValue(object: KubeObject, originals: Snapshot): boolean {
  const original = stringMapAt(originals.get(keyOf(object)), "data");
  return isKind(object, SECRET) && Object.keys(stringMapAt(object, "data")).some((key) => original[key] === undefined);
}

/** Each PVC, Secret or custom resource that the new code deletes or overwrites. `control` is what the old code did. */
export function dataFindings(differences: readonly Difference[], control: readonly Difference[]): Finding[] {
  const inControl = groupBy(control, ({ object }) => keyOf(object));
  return differences
    .filter(({ object, effect }) => holdsData(object) && effect !== "created")
    .flatMap((difference): Finding | [] => {
      const { object, effect } = difference;
      const common = {
        rule: "data-at-stake",
        severity: "error" as const,
        object,
        ...remedyOf(
          advice`Back it up, and look in the release notes for a way to keep it. If it may go, use ${allow(`data-at-stake:${[object.kind.toLowerCase(), object.namespace ?? [], object.name].flat().join("/")}`)}.`,
        ),
      };
      const lost = overwrittenIn(difference, inControl.get(keyOf(object))?.flatMap(({ fields }) => fields) ?? []);
      const isSecret = isKind(object, SECRET);
      if (effect === "deleted" || (effect === "recreated" && !isSecret))
        return {
          ...common,
          message: `the new version deletes it${effect === "recreated" ? ", and makes another of its name" : ""}`,
        };
      const what = isSecret ? listed(lost.map(({ path }) => path)) : `what was set: ${describeFields(lost)}`;
      return lost.length > 0 ? { ...common, path: lost[0]?.path, message: `the new version overwrites ${what}` } : [];
    });
}
