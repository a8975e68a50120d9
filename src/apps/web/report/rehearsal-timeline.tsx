import type { VNode } from "preact";
import type { RehearsalTimeline as Timeline } from "../../../core/release/installation.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { durationText } from "../parts/duration.js";
import { Empty } from "../parts/frame.js";
import { Table } from "../parts/lists.js";
import { Badge } from "../parts/marks.js";
import { matches } from "../parts/search.js";

interface Row {
  label: string;
  outcome?: string;
  tone: Tone;
  startMs: number;
  endMs: number;
}

function rowsOf({ runs, events, totalMs }: Timeline): Row[] {
  return [
    ...runs.map(
      ({ version, pod, container, startMs, endMs = totalMs, outcome, hasFailed }): Row => ({
        label: `${version} operator: ${pod}, container ${container}`,
        outcome,
        tone: hasFailed ? "bad" : version === "old" ? "unknown" : "good",
        startMs,
        endMs,
      }),
    ),
    ...events.map(
      ({ atMs, text, hasFailed }): Row => ({
        label: text,
        tone: hasFailed ? "bad" : "busy",
        startMs: atMs,
        endMs: atMs,
      }),
    ),
  ].sort((a, b) => a.startMs - b.startMs);
}

/** A bar for each run of a container, old and new, among the new version's denials and writes. */
export function RehearsalTimeline({ timeline, query }: { timeline: Timeline | undefined; query: string }): VNode {
  if (!timeline) return <Empty>No container ran.</Empty>;
  const rows = rowsOf(timeline).filter(({ label, outcome }) => matches(query, label, outcome));
  if (rows.length === 0) return <Empty>Nothing matches.</Empty>;
  const share = (milliseconds: number): string =>
    `${Math.min(100, (100 * milliseconds) / timeline.totalMs).toFixed(2)}%`;
  return (
    <div class="timeline">
      <Table
        rows={rows}
        size={30}
        columns={{
          What: ({ label, outcome, tone }) => (
            <>
              {label}{" "}
              {outcome && (
                <Badge tone={tone} sign={tone === "unknown" ? "•" : undefined}>
                  {outcome}
                </Badge>
              )}
            </>
          ),
          At: ({ startMs }) => durationText(startMs),
          [`From 0 to ${durationText(timeline.totalMs)}`]: ({ tone, startMs, endMs }) => (
            <div class="track">
              <div class={tone} style={{ left: share(startMs), width: share(endMs - startMs) }} />
            </div>
          ),
        }}
      />
    </div>
  );
}
