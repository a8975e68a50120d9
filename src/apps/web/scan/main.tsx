import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ScanReport } from "../../../core/release/reports/scan-report.js";
import { Bar } from "../parts/frame.js";
import { mount } from "../parts/mount.js";
import { Search } from "../parts/search.js";
import { Installations } from "./installations.js";

function Scan({ report }: { report: ScanReport }): VNode {
  const [query, setQuery] = useState("");
  return (
    <>
      <Bar>
        <nav aria-label="Sections">
          <a href="#installations">Installations</a>
          <a href="#findings">Findings</a>
          <a href="#not-checked">Not checked</a>
        </nav>
        <Search query={query} onQuery={setQuery} />
      </Bar>
      <main>
        <Installations report={report} query={query} />
      </main>
    </>
  );
}

mount((report: ScanReport) => <Scan report={report} />);
