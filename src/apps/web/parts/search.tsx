import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

const MAX_MARKS = 2000;

const wordsOf = (query: string): string[] => query.toLowerCase().split(/\s+/).filter(Boolean);

/** Every text and number in a value, without its keys. */
export function textsOf(value: unknown): string[] {
  if (typeof value === "object") return Object.values(value ?? {}).flatMap(textsOf);
  return typeof value === "string" || typeof value === "number" ? [String(value)] : [];
}

/** The words of the query that are in none of the texts, for a search of what lies within them. */
export function restOf(query: string, ...texts: (string | undefined)[]): string {
  if (query === "") return query;
  const whole = texts.join(" ").toLowerCase();
  return wordsOf(query)
    .filter((word) => !whole.includes(word))
    .join(" ");
}

/** Whether every word of the query is somewhere in the texts. */
export function matches(query: string, ...texts: (string | undefined)[]): boolean {
  return restOf(query, ...texts) === "";
}

/** Whether a text has any word of the query, and so must not be folded away. */
export function mentions(query: string, text: string): boolean {
  return query !== "" && wordsOf(query).some((word) => text.toLowerCase().includes(word));
}

function rangesOf(query: string, root: Element): Range[] {
  const [walker, ranges] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), [] as Range[]];
  for (let node = walker.nextNode(); node && ranges.length < MAX_MARKS; node = walker.nextNode()) {
    const text = node.textContent?.toLowerCase() ?? "";
    // A few letters change their length with their case.
    for (const word of text.length === node.textContent?.length ? wordsOf(query) : []) {
      for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + word.length)) {
        const range = new Range();
        range.setStart(node, at);
        range.setEnd(node, at + word.length);
        ranges.push(range);
      }
    }
  }
  return ranges;
}

/** Marks the query's words wherever the page shows them, also in what is unfolded later. */
function useMarks(query: string): void {
  useEffect(() => {
    const main = document.querySelector("main");
    if (!main || query === "" || !("highlights" in CSS)) return undefined;
    const mark = (): void => void CSS.highlights.set("match", new Highlight(...rangesOf(query, main)));
    const observer = new MutationObserver(mark);
    observer.observe(main, { childList: true, characterData: true, subtree: true });
    mark();
    return () => {
      observer.disconnect();
      CSS.highlights.delete("match");
    };
  }, [query]);
}

export function Search({ query, onQuery }: { query: string; onQuery: (query: string) => void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useMarks(query);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search"
      placeholder="Search  ( / )"
      value={query}
      onInput={(event) => onQuery(event.currentTarget.value)}
    />
  );
}
