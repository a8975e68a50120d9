import type { VNode } from "preact";
import type { RehearsedChange } from "../../../core/release/installation.js";
import { changeLine } from "../../report/check-text.js";
import { Empty, matches } from "../parts/frame.js";
import { Table } from "../parts/lists.js";
import { ObjectName } from "../parts/marks.js";

export function RehearsedChanges({ changes, query }: { changes: RehearsedChange[]; query: string }): VNode {
  const shown = changes.filter((change) => matches(query, changeLine(change)));
  if (shown.length === 0) return <Empty>{changes.length > 0 ? "Nothing matches." : "No change was seen."}</Empty>;
  return (
    <Table
      rows={shown}
      columns={{
        Object: ({ object }) => <ObjectName object={object} />,
        Effect: ({ effect }) => effect,
        Field: ({ path }) => path && <code>{path}</code>,
      }}
    />
  );
}
