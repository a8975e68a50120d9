import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type DoctorView, PATIENCES_MS } from "../../../core/release/reports/dashboard.js";
import { conclusionOf, verdictLine } from "../../report/check-text.js";
import { Findings, Gaps, VERDICT_TONES } from "../parts/findings.js";
import { Empty, Section } from "../parts/frame.js";
import { Badge, Banner } from "../parts/marks.js";
import { useReading } from "./server-link.js";
import { Time, useNow } from "./time.js";

/** Whoever follows a fix wants to see it work. A look at every namespace reads a great deal. */
const AGAIN_MS = { namespace: 10_000, cluster: 60_000 };

export function DoctorPage({ query, namespace }: { query: string; namespace?: string }): VNode {
  const [asked, setAsked] = useState(0);
  const [patience, setPatience] = useState(`${PATIENCES_MS[0]}`);
  const stamp = `${asked} ${useNow(namespace ? AGAIN_MS.namespace : AGAIN_MS.cluster)}`;
  const { value, problem, isBusy } = useReading<DoctorView>("/api/doctor", { patience }, stamp);
  const again = (
    <button type="button" aria-disabled={isBusy} onClick={() => setAsked(asked + 1)}>
      {isBusy ? "Looking…" : "Look again"}
    </button>
  );
  // An earlier verdict must not stand for a look that failed.
  if (problem)
    return (
      <p>
        <Badge tone="warn">cannot be read</Badge> {problem} {again}
      </p>
    );
  if (!value) return <Empty>Looking for what is stuck…</Empty>;
  if (value.isGone)
    return (
      <Banner tone="good" title={`The namespace ${namespace} is gone`}>
        <p>Nothing is stuck in it. To see the other namespaces, start pawl ui again without -n.</p>
      </Banner>
    );
  const isInconclusive = value.verdict === "pass" && value.notChecked.length > 0;
  return (
    <>
      <Banner
        tone={isInconclusive ? "unknown" : VERDICT_TONES[value.verdict]}
        title={verdictLine(value, conclusionOf(value))}
      >
        <p>
          In {namespace ?? "every namespace"}, as of <Time at={value.at} />. {again}{" "}
          <label>
            Patience{" "}
            <select value={patience} onChange={(event) => setPatience(event.currentTarget.value)}>
              {PATIENCES_MS.map((each) => (
                <option value={each}>{each / 1000} s</option>
              ))}
            </select>
          </label>
        </p>
      </Banner>
      <Section id="findings" title="Findings">
        <Findings findings={value.findings} query={query} />
      </Section>
      {value.notChecked.length > 0 && (
        <Section id="not-checked" title="Not checked">
          <Gaps notChecked={value.notChecked} query={query} />
        </Section>
      )}
    </>
  );
}
