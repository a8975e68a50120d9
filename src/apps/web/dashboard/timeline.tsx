import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { nameOf } from "../../../core/k8s/object.js";
import type { TimedStep, Timeline } from "../../../core/release/reports/timeline.js";
import { SIGNS, type Tone } from "../../report/picture/verdicts.js";
import { durationText } from "../parts/duration.js";
import { Empty } from "../parts/frame.js";
import { Table } from "../parts/lists.js";
import { Badge } from "../parts/marks.js";
import { matches } from "../parts/search.js";
import { useNow } from "./time.js";

const INSTANT_MS = 100;
const PAGE = 30;

const labelOf = ({ action, object }: TimedStep): string => `${action} ${object ? nameOf(object) : "everything"}`;

function lookOf({ done, endMs }: TimedStep, isRunning: boolean): [Tone, string] {
  if (done) return ["good", "done"];
  return isRunning && endMs === undefined ? ["busy", "running"] : ["bad", "not done"];
}

/** A bar for each step, from when it began to when it ended. */
export function TimelineChart({ timeline, query }: { timeline: Timeline; query: string }): VNode {
  const { steps, state, startedAt, stride } = timeline;
  const isRunning = state === "running";
  const now = useNow(250, isRunning);
  const [order, setByLength] = useState<boolean>();
  if (steps.length === 0)
    return <Empty>{isRunning ? "No step is on record yet." : "This revision has no times on record."}</Empty>;
  // The runner's clock may be ahead of this one.
  const wholeMs = Math.max(
    1,
    isRunning ? now - Date.parse(startedAt) : 0,
    ...steps.map((step) => step.endMs ?? step.startMs),
  );
  const lengthOf = ({ startMs, endMs = wholeMs }: TimedStep): number => endMs - startMs;
  const share = (milliseconds: number): string => `${((100 * milliseconds) / wholeMs).toFixed(2)}%`;
  const longest = steps.reduce((most, step) => (lengthOf(step) > lengthOf(most) ? step : most));
  const eventful = steps.filter((step) => step.action !== "unchanged" || !step.done || lengthOf(step) >= INSTANT_MS);
  const rows = eventful.filter((step) =>
    matches(query, labelOf(step), lookOf(step, isRunning)[1], step.noReturn && "point of no return"),
  );
  // What held things up must not be on a later page.
  const byLength = order ?? eventful.length > PAGE;
  const bar = (step: TimedStep): VNode => (
    <div class="track" title={`From ${durationText(step.startMs)} on`}>
      <div class={lookOf(step, isRunning)[0]} style={{ left: share(step.startMs), width: share(lengthOf(step)) }} />
    </div>
  );
  const took = (step: TimedStep): VNode => {
    const [tone, word] = lookOf(step, isRunning);
    const length = step.endMs === undefined && !isRunning ? "cut short" : durationText(lengthOf(step));
    return step.done ? (
      <span>
        {SIGNS.good} {length}
      </span>
    ) : (
      <Badge tone={tone}>{`${word}, ${length}`}</Badge>
    );
  };
  return (
    <div class="timeline">
      <p class="filters">
        <span>
          The longest step is <strong>{labelOf(longest)}</strong>: {durationText(lengthOf(longest))} of{" "}
          {durationText(wholeMs)}.
          {eventful.length < steps.length && " Unchanged objects that took no time are left out."}
          {stride > 1 && ` Of every ${stride} neighbouring steps, only the longest is shown.`}
        </span>
        <label>
          <input type="checkbox" checked={byLength} onChange={() => setByLength(!byLength)} /> Longest first
        </label>
      </p>
      <Table
        size={PAGE}
        rows={byLength ? rows.sort((a, b) => lengthOf(b) - lengthOf(a)) : rows}
        columns={{
          Step: (step) => (
            <>
              {labelOf(step)} {step.noReturn && <Badge tone="warn">point of no return</Badge>}
            </>
          ),
          Took: took,
          [`From 0 to ${durationText(wholeMs)}`]: bar,
        }}
      />
    </div>
  );
}
