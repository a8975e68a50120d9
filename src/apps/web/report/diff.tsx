import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { fullNameOf, keyOf } from "../../../core/k8s/object.js";
import { groupBy } from "../../../core/primitives/group-by.js";
import { counted } from "../../../core/primitives/wording.js";
import type { FieldChange, ObjectChange, PlanReport } from "../../../core/release/reports/plan-report.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { Empty } from "../parts/frame.js";
import { Fold, Paged, Table } from "../parts/lists.js";
import { Badge, ObjectName } from "../parts/marks.js";
import { matches, restOf, textsOf } from "../parts/search.js";
import { FieldDiff } from "./field-diff.js";

/** What destroys comes first. */
const KINDS: Record<ObjectChange["change"], { tone: Tone; sign: string }> = {
  delete: { tone: "bad", sign: "−" },
  recreate: { tone: "bad", sign: "±" },
  update: { tone: "warn", sign: "~" },
  create: { tone: "good", sign: "+" },
};
const ORDER = Object.keys(KINDS);
const MAX_OPEN = 8;

/** An object's change, with what its entry lists. */
interface Entry extends ObjectChange {
  /** The search has matched something inside it. */
  isFound?: boolean;
}

/** A label or an annotation that changes alike on several objects. */
interface Shared {
  field: FieldChange;
  objects: string[];
}

const identityOf = ({ path, before, after }: FieldChange): string => JSON.stringify([path, before, after]);

/** Such as an installer's own marks, which would bury the changes that differ from one object to the next. */
function withoutShared(changes: readonly ObjectChange[]): { entries: Entry[]; shared: Shared[] } {
  const marks = changes.flatMap(({ object, fields }) =>
    fields
      .filter(({ path, reclaimedFrom }) => /^metadata\.(?:labels|annotations)/.test(path) && !reclaimedFrom)
      .map((field) => ({ field, object })),
  );
  const groups = [...groupBy(marks, ({ field }) => identityOf(field)).values()].filter((group) => group.length > 1);
  const told = new Set(groups.flat().map(({ field }) => field));
  return {
    entries: changes.map((change) => ({
      ...change,
      fields: change.content ?? change.fields.filter((field) => !told.has(field)),
    })),
    shared: groups.map((group) => ({ field: group[0].field, objects: group.map(({ object }) => fullNameOf(object)) })),
  };
}

function Change({
  entry: { object, change, fields, yielded, isFound },
  query,
}: {
  entry: Entry;
  query: string;
}): VNode {
  const name = (
    <>
      <Badge {...KINDS[change]}>{change}</Badge> <ObjectName object={object} />
    </>
  );
  if (fields.length + yielded.length === 0)
    return (
      <li class="unfolding">
        {name} {change === "update" && <span class="soft">only as above</span>}
      </li>
    );
  return (
    <li>
      <Fold
        open={isFound ?? (change !== "create" && fields.length <= MAX_OPEN)}
        summary={
          <>
            {name} <span class="soft">{counted(fields.length, "field")}</span>
          </>
        }
      >
        {() => (
          <>
            <Paged items={fields}>
              {(page) =>
                page.map((field, index) => <FieldDiff key={`${field.path} ${index}`} field={field} query={query} />)
              }
            </Paged>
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

function SharedChanges({ shared, query }: { shared: Shared[]; query: string }): VNode | null {
  const shown = shared.filter(({ field, objects }) => matches(query, "update", ...textsOf(field), ...objects));
  const groups = [...groupBy(shown, ({ objects }) => objects.join("\n")).values()];
  if (groups.length === 0) return null;
  return (
    <Paged items={groups} size={10}>
      {(page) => (
        <ul class="card rows" aria-label="Labels and annotations that change alike on several objects">
          {page.map((group) => (
            <li>
              <Fold open={false} summary={`On ${counted(group[0].objects.length, "object")} alike`}>
                {() => <p class="field soft">{group[0].objects.join(", ")}</p>}
              </Fold>
              {group.map(({ field }) => (
                <FieldDiff field={field} query={query} />
              ))}
            </li>
          ))}
        </ul>
      )}
    </Paged>
  );
}

/** If the object's heading does not match, only the fields that do. */
function narrowed(entry: Entry, query: string): Entry[] {
  const rest = restOf(query, entry.change, fullNameOf(entry.object));
  if (rest === "") return [entry];
  const fields = entry.fields.filter((field) =>
    matches(rest, ...textsOf(field), field.reclaimedFrom && "undoes an edit by"),
  );
  const yielded = entry.yielded.filter((each) => matches(rest, `${each.path} stays as ${each.manager} has it`));
  return fields.length + yielded.length > 0 ? [{ ...entry, fields, yielded, isFound: true }] : [];
}

export function Diff({
  changes,
  kept = [],
  query,
}: Pick<PlanReport, "changes"> & { kept?: PlanReport["kept"]; query: string }): VNode {
  const [only, setOnly] = useState("");
  const { entries, shared } = useMemo(() => withoutShared(changes), [changes]);
  const kinds = groupBy(changes, ({ change }) => change);
  const isBare = ({ change, fields }: Entry): number => Number(change === "update" && fields.length === 0);
  const shown = entries
    .filter(({ change }) => only === "" || change === only)
    .flatMap((entry) => narrowed(entry, query))
    .sort((a, b) => isBare(a) - isBare(b) || ORDER.indexOf(a.change) - ORDER.indexOf(b.change));
  const keptShown = kept.filter(({ object, reason }) => matches(query, "kept", fullNameOf(object), reason));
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
      {["", "update", "recreate"].includes(only) && <SharedChanges shared={shared} query={query} />}
      {shown.length === 0 ? (
        <Empty>{changes.length > 0 ? "No object matches." : "No object changes."}</Empty>
      ) : (
        <Paged items={shown} size={25}>
          {(page) => (
            <ul class="card rows">
              {page.map((entry) => (
                <Change key={`${keyOf(entry.object)} ${entry.isFound}`} entry={entry} query={query} />
              ))}
            </ul>
          )}
        </Paged>
      )}
      {keptShown.length > 0 && (
        <Table
          rows={keptShown}
          columns={{ Kept: ({ object }) => <ObjectName object={object} />, Why: ({ reason }) => reason }}
        />
      )}
    </>
  );
}
