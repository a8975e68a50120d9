import { printable } from "../terminal-text.js";

/** An SVG element as data, so that a file and a page draw the same picture. */
export interface Shape {
  tag: string;
  attributes: Record<string, string | number | undefined>;
  children: (Shape | string)[];
  /** What choosing it selects. */
  target?: string;
}

export interface Picture {
  width: number;
  height: number;
  shapes: Shape[];
}

export function shape(tag: string, attributes: Shape["attributes"] = {}, ...children: Shape["children"]): Shape {
  return { tag, attributes, children };
}

/** A group that can be chosen. `label`, its title, says in words all that it shows. */
export function choice(target: string, label: string, className: string, children: Shape[]): Shape {
  return { ...shape("g", { class: className }, shape("title", {}, label), ...children), target };
}

export function escapeMarkup(text: string): string {
  return printable(text)
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/[\ufffe\uffff]/g, "\ufffd");
}

export function markupOf(item: Shape | string): string {
  if (typeof item === "string") return escapeMarkup(item);
  const attributes = Object.entries(item.attributes).map(([name, value]) =>
    value === undefined ? "" : ` ${name}="${escapeMarkup(String(value))}"`,
  );
  return `<${item.tag}${attributes.join("")}>${item.children.map(markupOf).join("")}</${item.tag}>`;
}
