import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { DoctorView } from "../../../core/release/reports/dashboard.js";
import { conclusionOf, verdictLine } from "../../report/check-text.js";
import { Findings, Gaps, VERDICT_TONES } from "../parts/findings.js";
import { Empty, Section } from "../parts/frame.js";
import { Badge, Banner } from "../parts/marks.js";
import { useReading } from "./server-link.js";
import { Time, useNow } from "./time.js";

const AGAIN_MS = 60_000;

export function DoctorPage({ query, epoch }: { query: string; epoch: string }): VNode {
  const [asked, setAsked] = useState(0);
  const { value, problem, isBusy } = useReading<DoctorView>("/api/doctor", {}, `${asked} ${useNow(AGAIN_MS)} ${epoch}`);
  const again = (
    <button type="button" aria-disabled={isBusy} onClick={() => setAsked(asked + 1)}>
      {isBusy ? "Looking…" : "Look again"}
    </button>
  );
  const trouble = problem && (
    <p>
      <Badge tone="warn">cannot be read</Badge> {problem}
    </p>
  );
  if (!value)
    return trouble ? (
      <>
        {trouble}
        {again}
      </>
    ) : (
      <Empty>Looking for what is stuck…</Empty>
    );
  const isInconclusive = value.verdict === "pass" && value.notChecked.length > 0;
  return (
    <>
      <Banner
        tone={isInconclusive ? "unknown" : VERDICT_TONES[value.verdict]}
        title={verdictLine(value, conclusionOf(value))}
      >
        <p>
          In {value.namespace ?? "every namespace"}, as of <Time at={value.at} />. {again}
        </p>
      </Banner>
      {trouble}
      <Section id="findings" title="Findings">
        <Findings findings={value.findings} query={query} />
      </Section>
      {value.notChecked.length > 0 && (
        <Section id="not-checked" title="Not checked">
          <Gaps notChecked={value.notChecked} />
        </Section>
      )}
    </>
  );
}
