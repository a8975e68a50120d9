import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { fullNameOf, keyOf } from "../../../core/k8s/object.js";
import { groupBy } from "../../../core/primitives/group-by.js";
import { counted } from "../../../core/primitives/wording.js";
import type { FieldChange, ObjectChange, PlanReport } from "../../../core/release/reports/plan-report.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { valueDiff } from "../../report/value-diff.js";
import { Empty, matches } from "../parts/frame.js";
import { Fold, Paged, Table } from "../parts/lists.js";
import { Badge, ObjectName } from "../parts/marks.js";

/** What destroys comes first. */
const KINDS: Record<ObjectChange["change"], { tone: Tone; sign: string }> = {
  delete: { tone: "bad", sign: "−" },
  recreate: { tone: "bad", sign: "±" },
  update: { tone: "warn", sign: "~" },
  create: { tone: "good", sign: "+" },
};
const ORDER = Object.keys(KINDS);
const LINES = { "-": "bad", "+": "good", " ": "soft" };
const MAX_OPEN = 8;

function Field({ field: { path, before, after, reclaimedFrom } }: { field: FieldChange }): VNode {
  return (
    <div class="field">
      <code>{path}</code> {reclaimedFrom && <Badge tone="warn">undoes an edit by {reclaimedFrom}</Badge>}
      <pre>
        {valueDiff(before, after).map(({ mark, text }) => (
          <span class={LINES[mark]}>{`${mark} ${text}\n`}</span>
        ))}
      </pre>
    </div>
  );
}

function Change({ change: { object, change, fields, yielded } }: { change: ObjectChange }): VNode {
  const name = (
    <>
      <Badge {...KINDS[change]}>{change}</Badge> <ObjectName object={object} />
    </>
  );
  if (fields.length + yielded.length === 0) return <li class="unfolding">{name}</li>;
  return (
    <li>
      <Fold
        open={fields.length <= MAX_OPEN}
        summary={
          <>
            {name} <span class="soft">{counted(fields.length, "field")}</span>
          </>
        }
      >
        {() => (
          <>
            <Paged items={fields}>{(page) => page.map((field) => <Field field={field} />)}</Paged>
            {yielded.map(({ path, manager }) => (
              <p class="field soft">
                <code>{path}</code> stays as {manager} has it.
              </p>
            ))}
          </>
        )}
      </Fold>
    </li>
  );
}

/** If the object's name does not match, only the fields that do. */
function narrowed(change: ObjectChange, query: string): ObjectChange[] {
  const name = fullNameOf(change.object);
  if (matches(query, name)) return [change];
  const fields = change.fields.filter(({ path, before, after }) => matches(query, name, path, before, after));
  return fields.length > 0 ? [{ ...change, fields }] : [];
}

export function Diff({
  changes,
  kept = [],
  query,
}: Pick<PlanReport, "changes"> & { kept?: PlanReport["kept"]; query: string }): VNode {
  const [only, setOnly] = useState("");
  const kinds = groupBy(changes, ({ change }) => change);
  const shown = changes
    .filter(({ change }) => only === "" || change === only)
    .flatMap((change) => narrowed(change, query))
    .sort((a, b) => ORDER.indexOf(a.change) - ORDER.indexOf(b.change));
  return (
    <>
      {kinds.size > 1 && (
        <p>
          <select aria-label="Kind of change" value={only} onChange={(event) => setOnly(event.currentTarget.value)}>
            <option value="">All {changes.length} changes</option>
            {[...kinds].map(([kind, group]) => (
              <option value={kind}>{`${group.length} to ${kind}`}</option>
            ))}
          </select>
        </p>
      )}
      {shown.length === 0 ? (
        <Empty>{changes.length > 0 ? "No change matches." : "No object changes."}</Empty>
      ) : (
        <Paged items={shown} size={25}>
          {(page) => (
            <ul class="card rows">
              {page.map((change) => (
                <Change key={keyOf(change.object)} change={change} />
              ))}
            </ul>
          )}
        </Paged>
      )}
      {kept.length > 0 && (
        <Table
          rows={kept}
          columns={{ Kept: ({ object }) => <ObjectName object={object} />, Why: ({ reason }) => reason }}
        />
      )}
    </>
  );
}
