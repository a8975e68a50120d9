import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ScanView } from "../../../core/release/reports/dashboard.js";
import { Empty } from "../parts/frame.js";
import { Badge } from "../parts/marks.js";
import { Installations } from "../scan/installations.js";
import { useReading } from "./server-link.js";
import { Time } from "./time.js";

/** A scan asks repositories and renders charts, so it runs again only when the reader asks. */
export function ScanPage({ query }: { query: string }): VNode {
  const [asked, setAsked] = useState(0);
  const { value, problem, isBusy } = useReading<ScanView>("/api/scan", {}, String(asked));
  const again = (
    <button type="button" aria-disabled={isBusy} onClick={() => setAsked(asked + 1)}>
      {isBusy ? "Scanning…" : "Scan again"}
    </button>
  );
  const failure = problem && (
    <p>
      <Badge tone="warn">cannot be read</Badge> {problem} {!value && again}
    </p>
  );
  if (!value) return failure || <Empty>Looking for installations, and checking their upgrades…</Empty>;
  return (
    <Installations report={value} query={query}>
      <p>
        In {value.namespace ?? "every namespace"}, as of <Time at={value.at} />. {again}
      </p>
      <p>
        The flags that this page names belong to the command: <code>pawl scan -o html</code> writes the same page.
      </p>
      {failure}
    </Installations>
  );
}
