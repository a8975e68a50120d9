import { h, type RefObject, type VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Picture, Shape } from "../../report/picture/shape.js";

interface DrawingProps {
  picture: Picture;
  label: string;
  chosen: string | undefined;
  onChoose: (target: string) => void;
}

/** A wide picture shrinks this far, and then scrolls. */
const SMALLEST_SCALE = 0.75;
const STEPS: Record<string, number> = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 };

function elementOf(item: Shape | string, more = {}): VNode | string {
  if (typeof item === "string") return item;
  return h(
    item.tag,
    { ...item.attributes, ...more },
    item.children.map((child) => elementOf(child)),
  );
}

/** Moves the focus among a picture's parts, in the order in which they stand on the screen. */
function moveFocus(svg: SVGSVGElement, step: number): void {
  const parts = [...svg.querySelectorAll<SVGGElement>("[role=button]")]
    .map((part) => ({ part, place: (part.querySelector("rect, circle") ?? part).getBoundingClientRect() }))
    .sort((a, b) => a.place.y - b.place.y || a.place.x - b.place.x);
  parts[parts.findIndex(({ part }) => part === document.activeElement) + step]?.part.focus();
}

/** A picture is one stop for the Tab key. The arrow keys move within it, and Enter chooses. */
export function Drawing({ picture: { width, height, shapes }, label, chosen, onChoose }: DrawingProps): VNode {
  const entry =
    chosen ?? shapes.find(({ target, attributes }) => target && `${attributes.class}`.startsWith("box"))?.target;
  const controlsOf = (target: string): object => ({
    role: "button",
    tabindex: target === entry ? 0 : -1,
    "aria-pressed": target === chosen,
    onClick: () => onChoose(target),
    onKeyDown: (event: KeyboardEvent): void => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      onChoose(target);
    },
  });
  return (
    <div class="card scrolls drawing">
      <svg
        role="group"
        aria-label={label}
        width={width}
        height={height}
        style={{ minWidth: `${Math.round(width * SMALLEST_SCALE)}px` }}
        viewBox={`0 0 ${width} ${height}`}
        onKeyDown={(event) => {
          const step = STEPS[event.key];
          if (!step) return;
          event.preventDefault();
          moveFocus(event.currentTarget, step);
        }}
      >
        {shapes.map((item) => elementOf(item, item.target ? { key: item.target, ...controlsOf(item.target) } : {}))}
      </svg>
    </div>
  );
}

/** The panel that tells of what is chosen in a picture. On a narrow screen it stands below, and is brought into view. */
export function usePanel(choice: unknown): RefObject<HTMLElement | null> {
  const panel = useRef<HTMLElement>(null);
  const isFirst = useRef(true);
  useEffect(() => {
    const { current } = panel;
    current?.scrollTo(0, 0);
    // A choice that the search makes must not take its field away.
    const isByHand = !isFirst.current && !(document.activeElement instanceof HTMLInputElement);
    if (current && isByHand && getComputedStyle(current).position === "static") current.scrollIntoView();
    isFirst.current = false;
  }, [choice]);
  return panel;
}
