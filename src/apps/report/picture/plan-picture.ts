import { counted, groupBy, listed, shortened } from "../../../core/primitives/index.js";
import { arrowOf, boxOf, layOut, sizeOf } from "./layout.js";
import type { Stage } from "./plan-stages.js";
import { choice, type Picture, shape } from "./shape.js";

/** Room beside the boxes for the words on the line of no return. */
const GUTTER = 150;

const MAX_ACTIONS = 4;

/** `update web`, `create 12 objects`. */
function actionLine(steps: Stage["steps"]): string {
  const [{ action, object }] = steps;
  if (steps.length === 1) return `${action} ${object?.name ?? "everything"}`;
  return `${action} ${counted(steps.length, "object")}`;
}

function linesOf({ steps, starts }: Stage): string[] {
  const kinds = listed([...new Set(steps.flatMap(({ object }) => object?.kind ?? []))], 2);
  const actions = [...groupBy(steps, ({ action }) => action).values()].map((group) =>
    group[0].action === "unchanged" ? `${group.length} unchanged` : actionLine(group),
  );
  const done = steps.filter((step) => step.done).length;
  return [
    kinds || "The whole release",
    ...actions.slice(0, MAX_ACTIONS),
    ...(actions.length > MAX_ACTIONS ? [`and ${counted(actions.length - MAX_ACTIONS, "more action")}`] : []),
    ...(starts < steps.length ? [starts === 1 ? "one after another" : `in order, ${starts} side by side`] : []),
    ...(done > 0 ? [`✓ ${done} done already`] : []),
    ...(steps.some(({ noReturn }) => noReturn) ? ["! point of no return"] : []),
  ].map((line) => shortened(line, 52));
}

/** A plan from the top down. A line across it stands over the first point of no return. */
export function planPicture(stages: readonly Stage[]): Picture {
  const texts = stages.map(linesOf);
  const links = stages.flatMap(({ after }, to) => after.map((from) => ({ from, to })));
  const { width, height, boxes, lines } = layOut(texts.map(sizeOf), links, "TB");
  const nodes = boxes.map((box, index) => {
    const { steps, isPastReturn } = stages[index] as Stage;
    const text = texts[index] ?? [];
    const isIdle = steps.every(({ action, done }) => done === true || action === "unchanged");
    const label = `${text.join(", ")}${isPastReturn ? ", with no way back" : ""}`;
    return choice(`${index}`, label, `box${isPastReturn ? " warn" : ""}${isIdle ? " faint" : ""}`, boxOf(box, text));
  });
  const shapes = [...lines.flatMap(({ points }) => arrowOf(points)), ...nodes];
  const tops = boxes.filter((_, index) => stages[index]?.isPastReturn).map((box) => box.y - box.height / 2);
  if (tops.length === 0) return { width, height, shapes };
  const y = Math.min(...tops) - 14;
  const line = shape("line", { x1: 0, x2: width + GUTTER, y1: y, y2: y });
  const threshold = shape(
    "g",
    { class: "threshold" },
    line,
    shape("text", { x: width, y: y + 17 }, "Point of no return"),
  );
  return { width: width + GUTTER, height, shapes: [threshold, ...shapes] };
}
