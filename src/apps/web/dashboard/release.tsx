import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { fullNameOf } from "../../../core/k8s/object.js";
import type { ReleaseStatus, Wait } from "../../../core/release/events.js";
import type { ReleaseRow, ReleaseView } from "../../../core/release/reports/dashboard.js";
import { countText, progressLine } from "../../report/progress-text.js";
import { durationText } from "../parts/duration.js";
import { Empty, Section } from "../parts/frame.js";
import { Paged, Table } from "../parts/lists.js";
import { Badge, Banner, ObjectName } from "../parts/marks.js";
import { matches } from "../parts/search.js";
import { useReading } from "./server-link.js";
import { Count, STATE_TONES, State, undoneText } from "./states.js";
import { Time } from "./time.js";
import { TimelineChart } from "./timeline.js";

function Waits({ title, waits: all = [], query }: { title: string; waits?: Wait[]; query: string }): VNode | null {
  const waits = all.filter(({ object, reason, failed, log }) =>
    matches(query, title, fullNameOf(object), reason, failed ? "failed" : "", log),
  );
  if (waits.length === 0) return null;
  const row = ({ object, reason, failed, log }: Wait): VNode => (
    <li>
      {failed && <Badge tone="bad">failed</Badge>} <ObjectName object={object} />: <span class="prose">{reason}</span>
      {log && <pre>{log}</pre>}
    </li>
  );
  return (
    <Section id={title.toLowerCase().replace(" ", "-")} title={title}>
      <Paged items={waits} size={10}>
        {(page) => <ul class="card rows">{page.map(row)}</ul>}
      </Paged>
    </Section>
  );
}

function Headline({ status, undone }: { status: ReleaseStatus } & Pick<ReleaseRow, "undone">): VNode {
  const { name, namespace, operation, version, state, revision, done, total, message } = status;
  const line = state === "running" ? progressLine({ ...status, waitingOn: [] }) : countText(status);
  return (
    <Banner
      tone={undone && state === "succeeded" ? "warn" : STATE_TONES[state]}
      title={`${name} ${version}: ${operation} ${state}`}
    >
      {undone && <p class="prose">{undoneText(undone, state)}</p>}
      <p role="status">{line}</p>
      <progress value={done} max={Math.max(1, total)} aria-label="Steps done" />
      <p>
        Revision {revision} in {namespace}, begun <Time at={status.startedAt} />.
      </p>
      {state === "interrupted" && (
        <p>{message ?? "The process that ran it has gone."} Run the same command again to resume.</p>
      )}
      {state === "failed" && status.waitingOn.length === 0 && <p class="prose">{message}</p>}
    </Banner>
  );
}

export function ReleasePage({ row, query }: { row: ReleaseRow; query: string }): VNode {
  const { name, namespace, status, stamp } = row;
  const [revision, setRevision] = useState<number>();
  const asked = { name, namespace, revision: `${revision ?? ""}` };
  const { value, problem } = useReading<ReleaseView>("/api/release", asked, `${stamp} ${status?.state}`);
  if (!status)
    return (
      <Banner tone="bad" title={`${name} cannot be read`}>
        <p>{row.problem}</p>
      </Banner>
    );
  return (
    <>
      <Headline status={status} undone={row.undone} />
      <Waits title={status.state === "running" ? "Waiting on" : "Stopped at"} waits={status.waitingOn} query={query} />
      <Section id="timeline" title={`Timeline of revision ${value?.timeline.revision ?? status.revision}`}>
        {problem && (
          <p>
            <Badge tone="warn">cannot be read</Badge> {problem}
          </p>
        )}
        {value?.timeline.pastNoReturn && (
          <p>
            <Badge tone="warn">past the point of no return</Badge> {value.timeline.pastNoReturn}
          </p>
        )}
        {value ? <TimelineChart timeline={value.timeline} query={query} /> : !problem && <Empty>Loading…</Empty>}
      </Section>
      <Waits title="Not verified" waits={status.notVerified} query={query} />
      <Waits title="Kept" waits={status.kept} query={query} />
      {value && (
        <Section id="history" title="History">
          <Table
            rows={value.history.toReversed()}
            columns={{
              Timeline: (each) => (
                <button
                  type="button"
                  aria-pressed={each.revision === value.timeline.revision}
                  onClick={() => setRevision(each.revision === status.revision ? undefined : each.revision)}
                >
                  Revision {each.revision}
                </button>
              ),
              Operation: ({ operation, version }) => `${operation} ${version}`,
              State: ({ state, message }) => (
                <>
                  <State state={state} /> {state === "failed" && message}
                </>
              ),
              Steps: (each) => <Count count={each} />,
              Begun: ({ startedAt }) => <Time at={startedAt} />,
              Took: ({ startedAt, finishedAt }) =>
                finishedAt && <time>{durationText(Date.parse(finishedAt) - Date.parse(startedAt))}</time>,
            }}
          />
        </Section>
      )}
    </>
  );
}
