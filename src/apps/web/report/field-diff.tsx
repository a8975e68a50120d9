import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { FieldChange } from "../../../core/release/reports/plan-report.js";
import { blocksOf, type DiffBlock, type DiffLine, foldedText, valueDiff } from "../../report/value-diff.js";
import { Badge } from "../parts/marks.js";
import { mentions } from "../parts/search.js";

const TONES = { "-": "bad", "+": "good", " ": "soft" };

function Line({ line: { mark, text, parts } }: { line: DiffLine }): VNode {
  const hasCommonWords = parts?.some((part) => !part.isChanged && part.text.trim() !== "");
  return (
    <span class={TONES[mark]}>
      {`${mark} `}
      {parts && hasCommonWords ? parts.map((part) => (part.isChanged ? <mark>{part.text}</mark> : part.text)) : text}
      {"\n"}
    </span>
  );
}

function Block({ block, query }: { block: DiffBlock; query: string }): VNode {
  const [isUnfolded, setUnfolded] = useState(false);
  if (block.isFolded && !isUnfolded && !block.lines.some(({ text }) => mentions(query, text)))
    return (
      <button type="button" onClick={() => setUnfolded(true)}>
        Show {foldedText(block)}
      </button>
    );
  return (
    <>
      {block.lines.map((line) => (
        <Line line={line} />
      ))}
    </>
  );
}

/** Nothing of a value is cut. What is long is folded. */
export function FieldDiff({
  field: { path, before, after, reclaimedFrom },
  query,
}: {
  field: FieldChange;
  query: string;
}): VNode {
  const blocks = useMemo(() => blocksOf(valueDiff(before, after)), [before, after]);
  return (
    <div class="field">
      <code>{path}</code> {reclaimedFrom && <Badge tone="warn">undoes an edit by {reclaimedFrom}</Badge>}
      <pre>
        {blocks.map((block) => (
          <Block block={block} query={query} />
        ))}
      </pre>
    </div>
  );
}
