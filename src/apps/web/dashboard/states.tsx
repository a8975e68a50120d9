import type { VNode } from "preact";
import type { RevisionState, RevisionSummary } from "../../../core/release/events.js";
import type { ReleaseRow, Standing } from "../../../core/release/reports/dashboard.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { countText } from "../../report/progress-text.js";
import { Badge } from "../parts/marks.js";

export const STATE_TONES: Record<RevisionState, Tone> = {
  running: "busy",
  interrupted: "warn",
  succeeded: "good",
  failed: "bad",
};

export function State({ state }: { state: RevisionState }): VNode {
  return <Badge tone={STATE_TONES[state]}>{state}</Badge>;
}

export function undoneText({ version, cause }: NonNullable<ReleaseRow["undone"]>, state: RevisionState): string {
  const sequel =
    state === "succeeded"
      ? "was rolled back"
      : state === "running"
        ? "is being rolled back"
        : "its rollback did not finish";
  return `${version} failed and ${sequel}.${cause ? ` ${cause}` : ""}`;
}

export function StandingOf({ standing: { tone, label, detail } }: { standing: Standing }): VNode {
  return (
    <>
      <Badge tone={tone}>{label}</Badge> {detail}
    </>
  );
}

export function Count({ count }: { count: Pick<RevisionSummary, "done" | "total" | "percent"> }): VNode {
  return (
    <span class="count">
      <progress value={count.done} max={Math.max(1, count.total)} aria-label={countText(count)} />{" "}
      {`${count.done} of ${count.total}`}
    </span>
  );
}
