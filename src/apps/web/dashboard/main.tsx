import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Overview } from "../../../core/release/reports/dashboard.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { Bar, Empty, Search } from "../parts/frame.js";
import { Badge } from "../parts/marks.js";
import { mount } from "../parts/mount.js";
import { DoctorPage } from "./doctor.js";
import { OverviewPage } from "./overview.js";
import { ReleasePage } from "./release.js";
import { ScanPage } from "./scan.js";
import { type Link, useOverview } from "./server-link.js";

const LINKS: Record<Link, { tone: Tone; word: string; notice?: string }> = {
  connecting: { tone: "unknown", word: "connecting" },
  live: { tone: "good", word: "live" },
  lost: { tone: "warn", word: "reconnecting", notice: "pawl ui does not answer." },
  refused: {
    tone: "bad",
    word: "disconnected",
    notice: "pawl ui has been started again: open the address that it printed.",
  },
};

interface ViewProps {
  place: URLSearchParams;
  overview: Overview;
  query: string;
  epoch: string;
}

function View({ place, overview, query, epoch }: ViewProps): VNode {
  if (place.has("doctor")) return <DoctorPage query={query} epoch={epoch} />;
  if (place.has("installations")) return <ScanPage query={query} />;
  const [name, namespace] = [place.get("release"), place.get("namespace")];
  if (name === null) return <OverviewPage overview={overview} query={query} />;
  const { rows, state, note } = overview.releases;
  const row = rows.find((each) => each.name === name && each.namespace === namespace);
  if (row) return <ReleasePage key={`${namespace}/${name}`} row={row} query={query} epoch={epoch} />;
  return <Empty>{state === "loading" ? "Loading…" : (note ?? `There is no release ${name} in ${namespace}.`)}</Empty>;
}

function Dashboard(): VNode {
  const { overview, link } = useOverview();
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
  const outage = link === "live" && overview?.outage;
  const { tone, word, notice } = outage
    ? { ...LINKS.lost, notice: `The cluster does not answer: ${outage}.` }
    : LINKS[link];
  return (
    <>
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
            {notice} This page shows what was last seen.
          </p>
        )}
        {overview && <View place={place} overview={overview} query={query} epoch={word} />}
      </main>
    </>
  );
}

mount(() => <Dashboard />);
