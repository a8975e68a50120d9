import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { fullNameOf } from "../../../core/k8s/object.js";
import { counted } from "../../../core/primitives/wording.js";
import type { PlanReport, ReportedStep } from "../../../core/release/reports/plan-report.js";
import { planPicture } from "../../report/picture/plan-picture.js";
import { stagesOf } from "../../report/picture/plan-stages.js";
import { Drawing, usePanel } from "../parts/drawing.js";
import { Empty } from "../parts/frame.js";
import { Paged } from "../parts/lists.js";
import { Badge, ObjectName } from "../parts/marks.js";
import { matches } from "../parts/search.js";

function StepRow({ step: { action, object, done, noReturn } }: { step: ReportedStep }): VNode {
  return (
    <li>
      {action} {object ? <ObjectName object={object} /> : "everything"} {done && <Badge tone="good">done</Badge>}
      {noReturn && (
        <p>
          <Badge tone="warn">point of no return</Badge> From here on, {noReturn}.
        </p>
      )}
    </li>
  );
}

export function PlanGraph({ plan: { steps, verdict }, query }: { plan: PlanReport; query: string }): VNode {
  const stages = useMemo(() => stagesOf(steps), [steps]);
  const picture = useMemo(() => planPicture(stages), [stages]);
  const [chosen, setChosen] = useState<string>();
  const panel = usePanel(chosen);
  if (stages.length === 0) return <Empty>There are no steps.</Empty>;
  const stage = stages[Number(chosen)];
  const shown = (stage ? [stage] : stages)
    .flatMap((each) => each.steps)
    .filter(({ action, object, done, noReturn }) =>
      matches(
        query,
        action,
        object ? fullNameOf(object) : "everything",
        done ? "done" : "",
        noReturn && `point of no return: from here on, ${noReturn}`,
      ),
    );
  const joins = steps.filter(({ action }) => action === "checkpoint").length;
  return (
    <>
      <p class="soft">
        {verdict === "block" && <strong>None of these run while the plan is blocked. </strong>}A step waits for steps in
        the boxes that point to its own. Choose a box to list its steps.
        {joins > 0 && ` Left out: ${counted(joins, "checkpoint")} between stages.`}
      </p>
      <div class="split">
        <Drawing
          picture={picture}
          label="The order of the steps"
          chosen={chosen}
          onChoose={(target) => setChosen(target === chosen ? undefined : target)}
        />
        <aside ref={panel} aria-label="List of steps">
          <h3 aria-live="polite">
            {counted(shown.length, "step")}
            {stage && " in the chosen box"}
            {query && " found"}{" "}
            {stage && (
              <button type="button" onClick={() => setChosen(undefined)}>
                Show all
              </button>
            )}
          </h3>
          {shown.length > 0 && (
            <Paged key={chosen} items={shown} size={20}>
              {(page) => (
                <ul class="card rows">
                  {page.map((step) => (
                    <StepRow step={step} />
                  ))}
                </ul>
              )}
            </Paged>
          )}
        </aside>
      </div>
    </>
  );
}
