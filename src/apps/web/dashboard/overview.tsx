import type { VNode } from "preact";
import { nameOf } from "../../../core/k8s/object.js";
import { listed, shortened } from "../../../core/primitives/wording.js";
import type { ClusterVersionRow, Listing, Overview, ReleaseRow } from "../../../core/release/reports/dashboard.js";
import { Empty, Section } from "../parts/frame.js";
import { Fold, Table } from "../parts/lists.js";
import { Badge } from "../parts/marks.js";
import { matches, textsOf } from "../parts/search.js";
import { Count, StandingOf, State, undoneText } from "./states.js";
import { Time } from "./time.js";

interface ListedProps<Row> {
  title: string;
  listing: Listing<Row>;
  query: string;
  /** What a row shows besides its own texts. */
  wordsOf?: (row: Row) => string[];
  children: (rows: Row[]) => VNode;
}

function Listed<Row>({
  title,
  listing: { state, rows, note },
  query,
  wordsOf,
  children,
}: ListedProps<Row>): VNode | null {
  if (state === "unserved") return null;
  const shown =
    query === "" ? rows : rows.filter((row) => matches(query, title, ...textsOf(row), ...(wordsOf?.(row) ?? [])));
  const nothing = state === "loading" ? "Loading…" : rows.length > 0 ? "Nothing matches." : "None.";
  return (
    <Section id={title.toLowerCase().replace(" ", "-")} title={title}>
      {note && (
        <p>
          {state === "failed" && <Badge tone="warn">cannot be read</Badge>} {note}
        </p>
      )}
      {shown.length > 0 ? children(shown) : state !== "failed" && <Empty>{nothing}</Empty>}
    </Section>
  );
}

/** Undefined where nothing needs saying. */
function changeOf({ status, problem, undone }: ReleaseRow): string | undefined {
  const [first, ...others] = status?.waitingOn ?? [];
  if (!first) return problem ?? (status && undone && undoneText(undone, status.state));
  const verb = status?.state === "running" && !first.failed ? "Waiting on" : "Stopped at";
  return `${verb} ${nameOf(first.object)}: ${shortened(first.reason, 200)}${others.length > 0 ? ` (and ${others.length} more)` : ""}`;
}

function stateOf({ status, undone }: ReleaseRow): VNode {
  if (!status) return <Badge tone="bad">unreadable</Badge>;
  return undone && status.state === "succeeded" ? (
    <Badge tone="warn">rolled back</Badge>
  ) : (
    <State state={status.state} />
  );
}

function Releases({ rows }: { rows: ReleaseRow[] }): VNode {
  const isSettled = (row: ReleaseRow): number => Number(row.status?.state === "succeeded" && !row.undone);
  return (
    <Table
      rows={rows.toSorted((a, b) => isSettled(a) - isSettled(b))}
      columns={{
        Release: ({ name, namespace }) => <a href={`#${new URLSearchParams({ namespace, release: name })}`}>{name}</a>,
        Namespace: ({ namespace }) => namespace,
        Version: ({ status }) => status?.version,
        State: stateOf,
        Steps: ({ status }) => status && <Count count={status} />,
        Latest: (row) =>
          changeOf(row) ?? (
            <span class="soft">
              <Time at={row.status?.finishedAt ?? row.status?.startedAt} />
            </span>
          ),
      }}
    />
  );
}

function ClusterVersion({ row }: { row: ClusterVersionRow }): VNode {
  const { version, desired, channel, standing, progress, updates, history } = row;
  const isMoving = desired !== undefined && desired !== version;
  return (
    <div class="card">
      <h3>
        {[version, isMoving && desired].filter(Boolean).join(" → ") || "No version yet"}{" "}
        {channel && <span class="soft">channel {channel}</span>}
      </h3>
      <p>
        <StandingOf standing={standing} />
      </p>
      {isMoving && progress && (
        <p>
          <Count count={progress} />
        </p>
      )}
      {updates.length > 0 && <p>Available: {listed(updates, 8)}</p>}
      {history.length > 0 && (
        <Fold open={false} summary="History">
          {() => (
            <Table
              rows={history}
              columns={{
                Version: (entry) => entry.version,
                State: ({ state }) => state,
                Started: ({ startedAt }) => <Time at={startedAt} />,
                Ended: ({ finishedAt }) => <Time at={finishedAt} />,
              }}
            />
          )}
        </Fold>
      )}
    </div>
  );
}

export function OverviewPage({ overview, query }: { overview: Overview; query: string }): VNode {
  const { releases, subscriptions, clusterVersions, instances } = overview;
  const unserved = Object.entries({
    ClusterVersions: clusterVersions,
    Subscriptions: subscriptions,
    ServiceInstances: instances,
  })
    .filter(([, { state }]) => state === "unserved")
    .map(([kind]) => kind);
  const place = {
    Name: ({ name }: { name: string }) => name,
    Namespace: ({ namespace }: { namespace: string }) => namespace,
  };
  return (
    <>
      <h1>
        {overview.namespace ?? "Every namespace"} <span class="soft">of {overview.server}</span>
      </h1>
      <Listed title="Cluster version" listing={clusterVersions} query={query}>
        {(rows) => (
          <>
            {rows.map((row) => (
              <ClusterVersion row={row} />
            ))}
          </>
        )}
      </Listed>
      <Listed title="Releases" listing={releases} query={query} wordsOf={(row) => textsOf(changeOf(row))}>
        {(rows) => <Releases rows={rows} />}
      </Listed>
      <Listed title="Subscriptions" listing={subscriptions} query={query}>
        {(rows) => (
          <Table
            rows={rows}
            columns={{
              ...place,
              Package: (row) => row.package,
              Channel: ({ channel }) => channel,
              Catalog: ({ source }) => source,
              Installed: ({ installed }) => installed,
              State: ({ standing }) => <StandingOf standing={standing} />,
            }}
          />
        )}
      </Listed>
      <Listed title="Service instances" listing={instances} query={query}>
        {(rows) => (
          <Table
            rows={rows}
            columns={{
              ...place,
              Class: ({ serviceClass }) => serviceClass,
              Plan: ({ plan }) => plan,
              Bindings: ({ bindings }) => bindings ?? "unknown",
              Operation: ({ operation }) => operation,
              State: ({ standing }) => <StandingOf standing={standing} />,
            }}
          />
        )}
      </Listed>
      {unserved.length > 0 && <Empty>This cluster does not serve {listed(unserved)}.</Empty>}
    </>
  );
}
