import type { VNode } from "preact";
import { fullNameOf, keyOf } from "../../../core/k8s/object.js";
import { segmentsOf } from "../../../core/primitives/field-path.js";
import { groupBy } from "../../../core/primitives/group-by.js";
import { counted } from "../../../core/primitives/wording.js";
import type { FieldDetail, SchemaDetail } from "../../../core/release/reports/details.js";
import { SEVERITIES } from "../parts/findings.js";
import { Empty } from "../parts/frame.js";
import { Fold, Paged } from "../parts/lists.js";
import { Badge, ObjectName } from "../parts/marks.js";
import { matches } from "../parts/search.js";

/** A branch with more changes than this starts closed, unless it affects an object. */
const MAX_OPEN = 12;

/** A search opens every branch, unless it finds more than this. */
const MAX_FOUND = 200;

const isTighter = ({ changes }: FieldDetail): boolean => changes.some(({ tightens }) => tightens);
const isAffecting = ({ affected }: FieldDetail): boolean => affected.length > 0;
const weightOf = (fields: FieldDetail[]): number => (fields.some(isAffecting) ? 2 : Number(fields.some(isTighter)));
const startsOpen = (fields: FieldDetail[]): boolean => fields.length <= MAX_OPEN || fields.some(isAffecting);

function tallyOf(fields: FieldDetail[]): string {
  const tighter = fields.filter(isTighter).length;
  const objects = new Set(fields.flatMap(({ affected }) => affected.map(({ object }) => keyOf(object)))).size;
  return [
    fields.length && counted(fields.length, "field"),
    tighter && `${tighter} tighter`,
    objects && `${counted(objects, "object")} affected`,
  ]
    .filter(Boolean)
    .join(", ");
}

function Leaf({ name, field: { changes, affected } }: { name: string; field: FieldDetail }): VNode {
  return (
    <li>
      <code>{name}</code> {changes.map(({ description }) => description).join("; ")}{" "}
      {changes.some(({ tightens }) => tightens) && <Badge tone="warn">tighter</Badge>}
      {affected.map(({ object, severity, message }) => (
        <p class="affected">
          <Badge {...SEVERITIES[severity]}>affects</Badge> <ObjectName object={object} /> {message}
        </p>
      ))}
    </li>
  );
}

/** The fields that share their first `depth` segments, the gravest first. */
function Tree({ fields, depth, isFound }: { fields: FieldDetail[]; depth: number; isFound: boolean }): VNode {
  const branches = [...groupBy(fields, ({ path }) => segmentsOf(path)[depth])].sort(
    (a, b) => weightOf(b[1]) - weightOf(a[1]),
  );
  const tailOf = ({ path }: FieldDetail): string =>
    segmentsOf(path).slice(depth).join(".").replaceAll(".[", "[") || "(itself)";
  return (
    <Paged items={branches}>
      {(page) => (
        <ul class="tree">
          {page.map(([name, below]) =>
            name === undefined || below.length === 1 ? (
              below.map((field) => <Leaf name={tailOf(field)} field={field} />)
            ) : (
              <li key={name}>
                <Fold
                  open={isFound || depth === 0 || startsOpen(below)}
                  summary={
                    <>
                      <code>{name}</code> <span class="soft">{tallyOf(below)}</span>
                    </>
                  }
                >
                  {() => <Tree fields={below} depth={depth + 1} isFound={isFound} />}
                </Fold>
              </li>
            ),
          )}
        </ul>
      )}
    </Paged>
  );
}

export function Schemas({ schemas, query }: { schemas: SchemaDetail[]; query: string }): VNode {
  const versions = schemas.flatMap(({ crd, versions }) =>
    versions.flatMap(({ name, notes, fields: all }) => {
      const fields = all.filter(({ path, changes, affected }) =>
        matches(
          query,
          crd.name,
          name,
          path,
          ...notes,
          ...changes.map(({ description, tightens }) => `${description} ${tightens ? "tighter" : ""}`),
          ...affected.map(({ object, message }) => `affects ${fullNameOf(object)} ${message}`),
        ),
      );
      return fields.length > 0 || matches(query, crd.name, name, ...notes)
        ? [{ title: `${crd.name} ${name}`, notes, fields }]
        : [];
    }),
  );
  if (versions.length === 0)
    return <Empty>{schemas.length > 0 ? "No change matches." : "No existing CRD changes its schema."}</Empty>;
  return (
    <Paged items={versions.sort((a, b) => weightOf(b.fields) - weightOf(a.fields))} size={20}>
      {(page) =>
        page.map(({ title, notes, fields }) => {
          const summary = (
            <>
              <code class="object">{title}</code> {notes.join(", and ")} <span class="soft">{tallyOf(fields)}</span>
            </>
          );
          return (
            <div class="card" key={title}>
              {fields.length === 0 ? (
                summary
              ) : (
                <Fold open={query !== "" || startsOpen(fields) || versions.length === 1} summary={summary}>
                  {() => <Tree fields={fields} depth={0} isFound={query !== "" && fields.length <= MAX_FOUND} />}
                </Fold>
              )}
            </div>
          );
        })
      }
    </Paged>
  );
}
