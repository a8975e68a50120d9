import { render, type VNode } from "preact";
import { restoreTheme } from "./frame.js";

/** Draws the page from the data that its file holds. */
export function mount<Data>(view: (data: Data) => VNode): void {
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "null") as Data;
  restoreTheme();
  render(view(data), document.getElementById("page") ?? document.body);
}
