import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Overview, ReleaseRow } from "../../../core/release/reports/dashboard.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { Bar, Empty } from "../parts/frame.js";
import { Badge, Banner } from "../parts/marks.js";
import { mount } from "../parts/mount.js";
import { Search } from "../parts/search.js";
import { DoctorPage } from "./doctor.js";
import { OverviewPage } from "./overview.js";
import { ReleasePage } from "./release.js";
import { ScanPage } from "./scan.js";
import { type Connection, FrozenAt, useConnection } from "./server-link.js";
import { Time } from "./time.js";

const RESTART = "If it has a new address or new credentials, as a restarted sandbox has, start pawl ui again.";

function standingOf({ link, overview, confirmedAt }: Connection): { tone: Tone; word: string; notice?: string } {
  if (link === "live") return { tone: "good", word: "live" };
  if (link === "refused")
    return {
      tone: "bad",
      word: "disconnected",
      notice: "pawl ui has been started again: open the address that it printed.",
    };
  const lost = { tone: "warn", word: "reconnecting" } as const;
  if (link === "lost") return { ...lost, notice: "pawl ui does not answer." };
  if (overview?.outage) return { ...lost, notice: `The cluster does not answer: ${overview.outage}. ${RESTART}` };
  return confirmedAt === undefined
    ? { tone: "unknown", word: "connecting" }
    : { ...lost, notice: "The rows are being read again." };
}

function Absent({ name, namespace, last }: { name: string; namespace: string | null; last?: ReleaseRow }): VNode {
  const isUninstalled = last?.status?.operation === "uninstall";
  return (
    <Banner
      tone={isUninstalled ? "good" : "unknown"}
      title={isUninstalled ? `${name} was uninstalled` : `There is no release ${name} in ${namespace}`}
    >
      <p>
        {isUninstalled
          ? `Its ledger has gone from ${namespace}, and its history with it.`
          : "If there was one, it has been uninstalled or given up."}{" "}
        <a href="#">See the other releases.</a>
      </p>
    </Banner>
  );
}

function View({ place, overview, query }: { place: URLSearchParams; overview: Overview; query: string }): VNode {
  const seen = useRef(new Map<string, ReleaseRow>());
  if (place.has("doctor")) return <DoctorPage query={query} namespace={overview.namespace} />;
  if (place.has("installations")) return <ScanPage query={query} />;
  const [name, namespace] = [place.get("release"), place.get("namespace")];
  if (name === null) return <OverviewPage overview={overview} query={query} />;
  const { rows, state, note } = overview.releases;
  const [key, row] = [`${namespace}/${name}`, rows.find((each) => each.name === name && each.namespace === namespace)];
  if (row) seen.current.set(key, row);
  if (row) return <ReleasePage key={key} row={row} query={query} />;
  if (state === "listed") return <Absent name={name} namespace={namespace} last={seen.current.get(key)} />;
  return <Empty>{note ?? "Loading…"}</Empty>;
}

function Dashboard(): VNode {
  const connection = useConnection();
  const { overview, link, confirmedAt } = connection;
  const [hash, setHash] = useState(location.hash);
  const [query, setQuery] = useState("");
  useEffect(() => {
    addEventListener("hashchange", () => {
      setHash(location.hash);
      setQuery("");
      scrollTo(0, 0);
    });
  }, []);
  const place = new URLSearchParams(hash.slice(1));
  const { tone, word, notice } = standingOf(connection);
  return (
    <FrozenAt.Provider value={link === "live" ? undefined : confirmedAt}>
      <Bar>
        <nav aria-label="Pages">
          <a href="#" aria-current={place.size === 0 && "page"}>
            Overview
          </a>
          <a href="#installations" aria-current={place.has("installations") && "page"}>
            Installations
          </a>
          <a href="#doctor" aria-current={place.has("doctor") && "page"}>
            Doctor
          </a>
        </nav>
        <span aria-live="polite">
          <Badge tone={tone}>{word}</Badge>
        </span>
        <Search query={query} onQuery={setQuery} />
      </Bar>
      <main>
        {notice && (
          <p role="alert" class={`card finding ${tone}`}>
            {notice} This page shows what was last seen
            {confirmedAt !== undefined && (
              <>
                , at <Time at={new Date(confirmedAt).toISOString()} />
              </>
            )}
            .
          </p>
        )}
        <div class={notice && "stale"}>{overview && <View place={place} overview={overview} query={query} />}</div>
      </main>
    </FrozenAt.Provider>
  );
}

mount(() => <Dashboard />);
