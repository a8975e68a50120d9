import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";

interface PagedProps<Item> {
  items: readonly Item[];
  size?: number;
  children: (shown: Item[]) => ComponentChildren;
}

/** Shows a long list a page at a time, so that the document stays small whatever the data's size. */
export function Paged<Item>({ items, size = 50, children }: PagedProps<Item>): VNode {
  const [wanted, setPage] = useState(0);
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  const page = Math.min(wanted, last);
  const turn = (label: string, to: number): VNode => {
    // A disabled button would drop the keyboard's focus.
    const isOff = to < 0 || to > last;
    return (
      <button type="button" aria-disabled={isOff} onClick={() => isOff || setPage(to)}>
        {label}
      </button>
    );
  };
  return (
    <>
      {last > 0 && (
        <p class="pager">
          {turn("Previous", page - 1)}
          {turn("Next", page + 1)}
          <span class="soft">{`${page * size + 1} to ${Math.min(items.length, (page + 1) * size)} of ${items.length}`}</span>
        </p>
      )}
      {children(items.slice(page * size, (page + 1) * size))}
    </>
  );
}

interface TableProps<Row> {
  rows: readonly Row[];
  size?: number;
  /** By heading. */
  columns: Record<string, (row: Row) => ComponentChildren>;
}

export function Table<Row>({ rows, size, columns }: TableProps<Row>): VNode {
  return (
    <Paged items={rows} size={size}>
      {(shown) => (
        <div class="card scrolls">
          <table>
            <thead>
              <tr>
                {Object.keys(columns).map((heading) => (
                  <th scope="col">{heading}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {shown.map((row) => (
                <tr>
                  {Object.entries(columns).map(([heading, cell]) => (
                    <td data-heading={heading}>{cell(row)}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Paged>
  );
}

interface FoldProps {
  summary: ComponentChildren;
  /** Until the reader says otherwise. */
  open: boolean;
  /** Called only while it is open. */
  children: () => ComponentChildren;
}

export function Fold({ summary, open, children }: FoldProps): VNode {
  const [chosen, setOpen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <details open={isOpen} onToggle={({ currentTarget }) => currentTarget.open === isOpen || setOpen(!isOpen)}>
      <summary>{summary}</summary>
      {isOpen && children()}
    </details>
  );
}
