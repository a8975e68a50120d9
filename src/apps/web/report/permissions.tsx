import type { VNode } from "preact";
import type { PermissionChange } from "../../../core/release/reports/details.js";
import { Empty } from "../parts/frame.js";
import { Table } from "../parts/lists.js";
import { Badge } from "../parts/marks.js";
import { matches } from "../parts/search.js";

const accountOf = ({ account }: PermissionChange): string => `${account.namespace}/${account.name}`;

export function Permissions({ changes, query }: { changes: PermissionChange[]; query: string }): VNode {
  const rows = changes
    .filter((row) => matches(query, accountOf(row), row.change, ...row.verbs, row.target, row.scope, row.danger))
    .sort((a, b) => Number(!a.danger) - Number(!b.danger));
  if (rows.length === 0)
    return <Empty>{changes.length > 0 ? "No change matches." : "No change of permissions was found."}</Empty>;
  return (
    <Table
      rows={rows}
      columns={{
        Change: ({ change }) => (
          <Badge tone={change === "gains" ? "busy" : "unknown"} sign={change === "gains" ? "+" : "−"}>
            {change}
          </Badge>
        ),
        Verbs: ({ verbs }) => verbs.join(", "),
        On: ({ target, danger }) => (
          <>
            <code>{target}</code> {danger && <Badge tone="warn">{danger}</Badge>}
          </>
        ),
        Where: ({ scope }) => scope,
        ServiceAccount: (row) => <code>{accountOf(row)}</code>,
      }}
    />
  );
}
